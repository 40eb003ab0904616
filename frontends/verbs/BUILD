# libmprud-verbs.so: preloaded, it gives a verbs program MPRUD connections for RC queue pairs.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "identity",
    srcs = ["identity.cc"],
    hdrs = ["identity.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:fmt"],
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
        "//:fmt",
        "//:ibverbs",
        "//backends/os:signals",
        "//core/base",
        "//frontends/c",
        "//frontends/common:uncancellable",
        "//frontends/include",
    ],
    alwayslink = True,
)

exports_files(
    ["exports.lds"],
    visibility = ["//:frontends_and_above"],
)
