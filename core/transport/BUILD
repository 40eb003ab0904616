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
            "**/*.cc",
            "**/*.h",
        ],
        exclude = SURFACE,
    ),
    hdrs = SURFACE,
    copts = select({
        "//tools/bazel:optimized": ["-O3"],
        "//conditions:default": [],
    }),
    visibility = ["//:frontends_and_above"],
    deps = [
        "//core/base",
        "//core/congestion",
        "//core/congestion:controller",
        "//core/path",
        "//core/placement",
        "//core/placement:modes",
        "//core/recovery",
        "//core/verbs",
        "//core/wire",
    ],
)
