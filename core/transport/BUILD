load("//tools/bazel:cc.bzl", "cc_library")

SURFACE = [
    "config.h",
    "endpoint.h",
    "event.h",
    "work.h",
]

cc_library(
    name = "transport",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = SURFACE,
    ),
    hdrs = SURFACE,
    copts = select({
        "//tools/bazel:optimized": ["-O3"],
        "//conditions:default": [],
    }),
    visibility = [
        "//backends:__subpackages__",
        "//sim:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/path",
        "//core/path:controller",
        "//core/placement",
        "//core/placement:modes",
        "//core/recovery",
        "//core/verbs",
        "//core/wire",
    ],
)
