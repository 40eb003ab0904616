load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "base",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:project"],
)
