load("//tools/bazel:cc.bzl", "cc_library")

# What the simulator and `mprud perf` both judge messages by.
cc_library(
    name = "measure",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:sim_and_above"],
    deps = ["//core/base"],
)
