load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "counters",
    srcs = ["counters.cc"],
    hdrs = ["counters.h"],
    visibility = ["//frontends:__subpackages__"],
    deps = ["//frontends/include"],
)

cc_library(
    name = "fork_watch",
    hdrs = ["fork_watch.h"],
    visibility = ["//frontends:__subpackages__"],
)

cc_library(
    name = "uncancellable",
    hdrs = ["uncancellable.h"],
    visibility = ["//frontends:__subpackages__"],
)
