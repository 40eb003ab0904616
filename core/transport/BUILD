load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "transport",
    hdrs = [
        "config.h",
        "endpoint.h",
        "event.h",
    ],
    visibility = [
        "//sim/run:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/placement:modes",
        "//core/verbs",
        "//core/wire",
    ],
)
