load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "cli",
    srcs = ["program.cc"],
    hdrs = [
        "arguments.h",
        "program.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = ["//tools/system:cli11"],
)

# For kVersion alone.
cc_library(
    name = "version",
    hdrs = ["program.h"],
    visibility = ["//:project"],
)
