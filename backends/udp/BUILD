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
        "//:backends_and_above",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//backends/os",
        "//backends/soft",
        "//core/base",
        "//core/verbs",
        "//core/wire",
    ],
)

cc_library(
    name = "numbers",
    hdrs = ["numbers.h"],
    visibility = [
        "//backends/sealed:__pkg__",
        "//frontends/c:__pkg__",
    ],
)
