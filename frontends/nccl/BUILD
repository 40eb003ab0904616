# NCCL's network plugin.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:tools_and_tests"])

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
)

# Whoever links this adds an MPRUD library, and defines PluginOfProcess().
cc_library(
    name = "nccl",
    srcs = glob(
        ["*.cc"],
        exclude = ["process.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["abi.h"],
    ),
    linkstatic = True,
    deps = [
        ":abi",
        "//:fmt",
        "//frontends/include",
    ],
    alwayslink = True,
)

cc_library(
    name = "process",
    srcs = ["process.cc"],
    linkstatic = True,
    deps = [":nccl"],
    alwayslink = True,
)

cc_binary(
    name = "libnccl-net-mprud.so",
    # Whatever the version script says, gold exports the templates that libstdc++ defines too.
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--gc-sections",
        # NCCL unloads the plugin after its last communicator, even if an abort has left comms open.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        ":process",
        "//frontends/c",
    ],
)
