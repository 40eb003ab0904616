load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "host",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["signals.h"],
    ),
    visibility = ["//:project"],
    deps = [
        "//core/base",
        "//core/verbs",
    ],
)

cc_library(
    name = "signals",
    hdrs = ["signals.h"],
    visibility = ["//:project"],
)
