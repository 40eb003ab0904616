load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "counters",
    srcs = ["counters.cc"],
    hdrs = ["counters.h"],
    visibility = ["//tools/adapters:__subpackages__"],
    deps = ["//core/api"],
)

cc_library(
    name = "fork_watch",
    hdrs = ["fork_watch.h"],
    visibility = ["//tools/adapters:__subpackages__"],
)

cc_library(
    name = "uncancellable",
    hdrs = ["uncancellable.h"],
    visibility = ["//tools/adapters:__subpackages__"],
)
