"""pip's build backend: a wheel of the package with its own copy of the library.

It needs nothing from a package index, so it also works on a cluster with no way out.
"""

import base64
import ctypes
import hashlib
import os
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).absolute().parent
ROOT = HERE.parent.parent

METADATA = """Metadata-Version: 2.1
Name: mprud
Version: {version}
Summary: Moves tensors between processes over many paths, on RDMA NICs or UDP
License: MIT
Requires-Python: >=3.10
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: mprud\nRoot-Is-Purelib: false\nTag: {tag}\n"
WITHOUT_BAZEL = "or name a built library: --config-settings library=/PREFIX/lib/libmprud.so.1"


class UnsupportedOperation(Exception):  # noqa: N818 (PEP 517 gives the name.)
    pass


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the library needs the whole checkout, so build a wheel")


def build_library(work: Path) -> Path:
    if shutil.which("bazel") is None:
        raise SystemExit(f"mprud: Bazel is missing; run tools/quickstart build, {WITHOUT_BAZEL}")
    # Bazel builds everything again if the PATH changes, and pip adds temporary folders to it.
    folders = [folder for folder in os.get_exec_path() if "/pip-build-env-" not in folder]
    os.environ["PATH"] = os.pathsep.join(folders)
    bazel = ["bazel"]
    if not (ROOT / "bazel-out").exists():
        # As in pip's own clone, which is soon deleted. No server and no files are left behind.
        bazel += ["--batch", f"--output_base={work / 'bazel'}"]
    build = [*bazel, "build", "--symlink_prefix=/", "//tools:libmprud.so"]
    if subprocess.run(build, cwd=ROOT, check=False).returncode != 0:
        raise SystemExit(
            "mprud: the library did not build; tools/quickstart build installs what it needs, "
            + WITHOUT_BAZEL
        )
    folder = subprocess.check_output([*bazel, "info", "bazel-bin"], cwd=ROOT, text=True)
    return Path(folder.rstrip("\n"), "tools", "libmprud.so")


def version_of(library: Path) -> str:
    try:
        version = ctypes.CDLL(str(library)).mprud_version
    except (OSError, AttributeError) as error:
        raise SystemExit(f"mprud: {error}; name libmprud.so.1 by its absolute path") from None
    version.restype = ctypes.c_char_p
    return str(version().decode())


def record_of(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    given = (config_settings or {}).get("library")
    with tempfile.TemporaryDirectory() as work:
        library = Path(given).absolute() if given else build_library(Path(work))
        version = version_of(library)
        files = {"mprud/libmprud.so.1": library.read_bytes()}
    for source in [*sorted(HERE.glob("mprud/*.py")), HERE / "mprud/py.typed"]:
        files[f"mprud/{source.name}"] = source.read_bytes()

    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_")
    about = f"mprud-{version}.dist-info"
    files[f"{about}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{about}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{about}/WHEEL"] = WHEEL.format(tag=tag).encode()
    record = "".join(record_of(name, content) for name, content in files.items())
    files[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()

    wheel = f"mprud-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel
