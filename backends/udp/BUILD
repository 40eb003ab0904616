load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "udp",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["udp.h"],
    ),
    hdrs = ["udp.h"],
    visibility = [
        "//backends:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//backends/host",
        "//backends/soft",
        "//core/base",
        "//core/verbs",
        "//tools/system:asio",
    ],
)

cc_library(
    name = "numbers",
    hdrs = ["numbers.h"],
    visibility = ["//backends/library:__pkg__"],
)
