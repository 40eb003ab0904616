load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "workload",
    srcs = ["workload.cc"],
    hdrs = ["workload.h"],
    visibility = ["//tests/api:__pkg__"],
    deps = ["//:mprud"],
)

cc_binary(
    name = "threads",
    srcs = ["main.cc"],
    visibility = ["//tests/api:__pkg__"],
    deps = [
        ":workload",
        "//:fmt",
        "//backends/memory",
        "//core/transport",
        "//tools/cli",
    ],
)
