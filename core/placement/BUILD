load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "modes",
    hdrs = ["placement.h"],
    visibility = [
        "//core:__subpackages__",
        "//sim/scenario:__pkg__",
    ],
)
