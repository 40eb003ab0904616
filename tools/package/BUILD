load(":tree.bzl", "installed_tree")

# All that `tools/quickstart install` and the .deb hold, and the folder of the prefix that each goes
# to. A file keeps its path within its Bazel package. A shared library is installed under its soname,
# with a link, and NAME.in becomes NAME with @VERSION@ filled in.
installed_tree(
    name = "tree",
    archive = "tree.tar",
    files = {
        "//:manual": "share/doc/mprud",
        "//frontends/include:headers": "include",
        "//frontends/nccl:libnccl-net-mprud.so": "lib",
        "//frontends/python": "lib/python3/dist-packages",
        "//docs/examples:in_manual": "share/doc/mprud/docs/examples",
        "//docs/examples:sources": "share/mprud/examples",
        "//sim/app:mprud/sim.h": "include",
        "//sim/scenarios": "share/mprud/scenarios",
        "//tools:libmprud-fi.so": "lib",
        "//tools:libmprud-verbs.so": "lib",
        "//tools:libmprud.so": "lib",
        "//tools:libmprud_sim.so": "lib",
        "//tools:mprud": "bin",
        "//tools:mprud-bench": "bin",
        "//tools:mprud-sim": "bin",
        "//tools/adapters/verbs:dat.conf": "share/mprud",
        "//tools/wireshark:mprud.lua": "share/mprud",
        "mprud.pc.in": "lib/pkgconfig",
        "mprudConfig.cmake": "lib/cmake/mprud",
        "mprudConfigVersion.cmake.in": "lib/cmake/mprud",
        "mprud_sim.pc.in": "lib/pkgconfig",
    },
)

filegroup(
    name = "package",
    testonly = True,
    srcs = [
        "install",
        "tree.tar",
        "//tools:shell/common.sh",
    ],
    visibility = ["//tests/system:__pkg__"],
)
