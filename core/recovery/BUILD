load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "recovery",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/path",
        "//core/wire",
    ],
)
