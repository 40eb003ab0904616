load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "cli",
    srcs = ["program.cc"],
    hdrs = [
        "arguments.h",
        "program.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//:cli11",
        "//core/base",
    ],
)
