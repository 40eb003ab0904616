load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "uncancellable",
    hdrs = ["uncancellable.h"],
    visibility = ["//frontends:__subpackages__"],
)
