load("//tools/bazel:cc.bzl", "core_library")

core_library(
    name = "path",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    core_deps = [
        "//core/congestion",
    ],
    visibility = [
        "//core/recovery:__pkg__",
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/congestion:controller",
        "//core/wire",
    ],
)
