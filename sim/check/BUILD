load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "check",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//sim/report:__pkg__",
        "//sim/run:__pkg__",
        "//tests/unit/check:__pkg__",
    ],
    copts = ["-ftree-vectorize"],  # It compares every byte.
    deps = [
        "//:fmt",
        "//core/base",
        "//sim/measure",
        "//sim/nic",
        "//sim/scenario",
    ],
)
