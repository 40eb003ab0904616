load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "path",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//core/recovery:__pkg__",
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/congestion",
        "//core/congestion:controller",
        "//core/wire",
    ],
)
