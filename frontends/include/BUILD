load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "include",
    hdrs = glob(["mprud/*"]),
    includes = ["."],
    visibility = ["//:frontends_and_above"],
)

filegroup(
    name = "headers",
    srcs = glob(["mprud/*"]),
    visibility = ["//:frontends_and_above"],
)
