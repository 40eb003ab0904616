load("//tools/bazel:cc.bzl", "cc_library")

PUBLIC = [
    "presence.h",
    "udp.h",
]

cc_library(
    name = "udp",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PUBLIC,
    ),
    hdrs = PUBLIC,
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
        "//core/wire",
    ],
)

cc_library(
    name = "numbers",
    hdrs = ["numbers.h"],
    visibility = ["//backends/library:__pkg__"],
)
