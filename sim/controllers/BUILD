load("//tools/bazel:cc.bzl", "cc_library")

# Every source here is linked in, and enters its own controller by name.
cc_library(
    name = "controllers",
    srcs = glob(["*.cc"]),
    hdrs = ["registry.h"],
    visibility = [
        "//sim:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/congestion:controller",
    ],
    alwayslink = True,
)
