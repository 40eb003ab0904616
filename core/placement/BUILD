load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "modes",
    hdrs = ["placement.h"],
    visibility = [
        "//core:__subpackages__",
        "//sim/scenario:__pkg__",
        "//tools/setup:__pkg__",
    ],
)

cc_library(
    name = "placement",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["placement.h"],
    ),
    visibility = [
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        ":modes",
        "//core/base",
        "//core/verbs",
        "//core/wire",
    ],
)
