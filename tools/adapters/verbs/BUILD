# libmprud-verbs.so: preloaded, it gives a verbs program MPRUD connections for RC queue pairs.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "identity",
    srcs = ["identity.cc"],
    hdrs = ["identity.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tools/system:fmt"],
)

cc_library(
    name = "verbs",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["identity.*"],
    ),
    linkopts = ["-ldl"],
    linkstatic = True,
    visibility = ["//tools:__pkg__"],
    deps = [
        ":identity",
        "//:mprud",
        "//backends/host:signals",
        "//core/base",
        "//tools/adapters/common:counters",
        "//tools/adapters/common:uncancellable",
        "//tools/system:fmt",
        "//tools/system:ibverbs",
    ],
    alwayslink = True,
)

exports_files(
    [
        "dat.conf",
        "exports.lds",
    ],
    visibility = ["//:project"],
)
