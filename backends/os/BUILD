load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "os",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["signals.h"],
    ),
    linkopts = ["-pthread"],
    visibility = ["//:backends_and_above"],
    deps = [
        ":signals",
        "//core/base",
        "//core/placement:copier",
        "//core/verbs",
    ],
)

cc_library(
    name = "signals",
    hdrs = ["signals.h"],
    visibility = ["//:backends_and_above"],
)
