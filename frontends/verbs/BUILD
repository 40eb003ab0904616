# libmprud-verbs.so: preloaded, it stands in for libibverbs and librdmacm.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "identity",
    srcs = ["identity.cc"],
    hdrs = ["identity.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:fmt"],
)

cc_library(
    name = "loader",
    srcs = ["loader.cc"],
    hdrs = ["loader.h"],
    # See loader.h. Sanitizers call it before they are ready.
    copts = [
        "-O2",
        "-fno-sanitize=all",
    ],
    linkstatic = True,
    alwayslink = True,
)

cc_library(
    name = "verbs",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "cm/*",
        ],
        exclude = [
            "identity.*",
            "loader.*",
        ],
    ),
    linkopts = ["-ldl"],
    linkstatic = True,
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        ":identity",
        ":loader",
        "//:fmt",
        "//:ibverbs",
        "//backends/os",
        "//backends/os:signals",
        "//backends/sealed",
        "//core/base",
        "//core/wire",
        "//frontends/c",
        "//frontends/c:environment",
        "//frontends/common:uncancellable",
        "//frontends/include",
    ],
    alwayslink = True,
)

exports_files(
    ["exports.lds"],
    visibility = ["//:frontends_and_above"],
)
