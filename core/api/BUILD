load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "api",
    hdrs = glob(["mprud/*"]),
    includes = ["."],
    visibility = ["//:project"],
)

filegroup(
    name = "headers",
    srcs = glob(["mprud/*"]),
    visibility = ["//:project"],
)
