load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "collective",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//sim/run:__pkg__",
        "//tests/unit/collective:__pkg__",
    ],
    deps = [
        "//core/base",
        "//sim/nic",
        "//sim/scenario",
    ],
)
