load("//tools/bazel:cc.bzl", "cc_library", "core_library")

core_library(
    name = "congestion",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["controller.h"],
    ),
    visibility = [
        "//core:__subpackages__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        ":controller",
        "//core/base",
        "//core/wire",
    ],
)

cc_library(
    name = "controller",
    hdrs = ["controller.h"],
    visibility = ["//:project"],
    deps = ["//core/base"],
)
