load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "wire",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends:__subpackages__",
        "//core:__subpackages__",
        "//sim:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/verbs",
    ],
)
