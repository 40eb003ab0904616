load("//tools/bazel:cc.bzl", "cc_library", "core_library")

SURFACE = [
    "config.h",
    "endpoint.h",
    "event.h",
    "tracer.h",
    "work.h",
]

core_library(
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
    core_deps = [
        "//core/congestion",
        "//core/path",
        "//core/placement",
        "//core/recovery",
    ],
    visibility = ["//:frontends_and_above"],
    deps = [
        "//core/base",
        "//core/congestion:controller",
        "//core/placement:copier",
        "//core/placement:modes",
        "//core/verbs",
        "//core/wire",
    ],
)

# For a library that leaves the choice between the two to whoever links it.
cc_library(
    name = "surface",
    hdrs = SURFACE,
    visibility = ["//:frontends_and_above"],
    deps = [
        "//core/base",
        "//core/congestion:controller",
        "//core/placement:copier",
        "//core/placement:modes",
        "//core/verbs",
        "//core/wire",
    ],
)

# For tests of single parts.
cc_library(
    name = "parts",
    testonly = True,
    hdrs = glob(["**/*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":checked",
        "//core/congestion:checked",
        "//core/path:checked",
        "//core/placement:checked",
        "//core/recovery:checked",
    ],
)
