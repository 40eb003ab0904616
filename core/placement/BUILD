load("//tools/bazel:cc.bzl", "cc_library", "core_library")

cc_library(
    name = "modes",
    hdrs = ["placement.h"],
    visibility = [
        "//core:__subpackages__",
        "//sim/scenario:__pkg__",
        "//tools/setup:__pkg__",
    ],
)

cc_library(
    name = "copier",
    srcs = ["copier.cc"],
    hdrs = [
        "copier.h",
        "memory.h",
    ],
    visibility = ["//:project"],
    deps = ["//core/verbs"],
)

core_library(
    name = "placement",
    srcs = glob(
        ["*.cc"],
        exclude = ["copier.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "copier.h",
            "memory.h",
            "placement.h",
        ],
    ),
    visibility = [
        "//core/transport:__pkg__",
        "//tests/unit:__subpackages__",
    ],
    deps = [
        ":copier",
        ":modes",
        "//core/base",
        "//core/verbs",
        "//core/wire",
    ],
)
