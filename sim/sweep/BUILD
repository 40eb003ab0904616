load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "sweep",
    srcs = ["sweep.cc"],
    hdrs = [
        "own_ground.h",
        "sweep.h",
    ],
    visibility = ["//tools/sim:__pkg__"],
    deps = [
        "//:fmt",
        "//core/base",
        "//core/text",
        "//sim/report",
        "//sim/run",
        "//sim/scenario",
        "//sim/scenario:document",
        "//sim/scenario:reader",
        "//sim/search:isolate",
    ],
)
