# The Python package. It loads mprud/libmprud.so.1, which a wheel or an installed tree provides.

package(default_visibility = ["//:frontends_and_above"])

filegroup(
    name = "python",
    srcs = glob([
        "mprud/*.py",
        "mprud/py.typed",
    ]),
)

filegroup(
    name = "for_pip",
    srcs = [
        "build_wheel.py",
        "pyproject.toml",
        ":python",
        "//:LICENSE",
    ],
)
