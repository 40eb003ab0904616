load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "memory",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["network.h"],
    ),
    hdrs = ["network.h"],
    visibility = [
        "//tests:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        "//backends/soft",
        "//core/base",
        "//core/verbs",
    ],
)
