load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "soft",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends:__subpackages__"],
    deps = [
        "//core/base",
        "//core/verbs",
    ],
)
