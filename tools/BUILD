load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "mprud",
    visibility = ["//visibility:public"],
    deps = ["//tools/program:main"],
)

cc_binary(
    name = "mprud-sim",
    visibility = ["//visibility:public"],
    deps = ["//tools/sim:main"],
)

cc_binary(
    name = "mprud-bench",
    visibility = ["//visibility:public"],
    deps = ["//tools/bench:main"],
)

# Whatever the version script says, gold exports the templates that libstdc++ defines too.
BFD = ["-fuse-ld=bfd"]

BFD_FEATURES = ["-supports_start_end_lib"]

cc_binary(
    name = "libmprud.so",
    features = BFD_FEATURES,
    linkopts = BFD + [
        "-Wl,-soname,libmprud.so.1",
        "-Wl,--version-script=$(location //frontends/c:mprud.lds)",
        "-Wl,--gc-sections",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/c",
        "//frontends/c:mprud.lds",
    ],
)

cc_binary(
    name = "libmprud_sim.so",
    features = BFD_FEATURES,
    linkopts = BFD + [
        "-Wl,-soname,libmprud_sim.so.1",
        "-Wl,--version-script=$(location //frontends/c:mprud.lds)",
        "-Wl,--version-script=$(location //sim/app:sim.lds)",
        "-Wl,--gc-sections",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/c:mprud.lds",
        "//sim/app",
        "//sim/app:sim.lds",
    ],
)

cc_binary(
    name = "libmprud-fi.so",
    features = BFD_FEATURES,
    linkopts = BFD + [
        "-Wl,--version-script=$(location //frontends/libfabric:exports.lds)",
        "-Wl,--gc-sections",
        # libfabric unloads providers at exit, when the thread of an open domain still runs.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/libfabric",
        "//frontends/libfabric:exports.lds",
    ],
)

cc_binary(
    name = "libmprud-verbs.so",
    features = BFD_FEATURES,
    linkopts = BFD + [
        "-Wl,--version-script=$(location //frontends/verbs:exports.lds)",
        "-Wl,--gc-sections",
        # See frontends/verbs/forward.cc.
        "-Wl,--wrap=ibv_get_device_list",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/verbs",
        "//frontends/verbs:exports.lds",
    ],
)

exports_files(
    ["shell/common.sh"],
    visibility = ["//tools/package:__pkg__"],
)
