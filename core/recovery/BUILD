load("//tools/bazel:cc.bzl", "core_library")

core_library(
    name = "recovery",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    core_deps = [
        "//core/path",
    ],
    visibility = [
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/placement:copier",
        "//core/wire",
    ],
)
