load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/transport:checked",
        "//core/verbs",
        "//core/wire",
        "//sim/nic",
    ],
)
