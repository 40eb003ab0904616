load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "setup",
    srcs = glob(
        ["*.cc"],
        exclude = ["pools.cc"],
    ) + ["codec.h"],
    hdrs = glob(
        ["*.h"],
        exclude = ["codec.h"],
    ),
    visibility = ["//:project"],
    deps = [
        ":pools",
        "//backends/host",
        "//backends/open",
        "//core/base",
        "//core/placement:modes",
        "//core/transport",
        "//core/verbs",
        "//core/wire",
        "//tools/system:asio",
        "//tools/system:fmt",
        "//tools/system:sodium",
        "//tools/text",
    ],
)

cc_library(
    name = "pools",
    srcs = ["pools.cc"],
    hdrs = ["pools.h"],
    visibility = ["//:project"],
    deps = [
        "//backends/host",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//core/wire",
    ],
)
