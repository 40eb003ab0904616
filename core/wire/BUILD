load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "wire",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:project"],
    deps = [
        "//core/base",
        "//core/verbs",
    ],
)
