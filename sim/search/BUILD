load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = [
    "//tests/scenario:__pkg__",
    "//tests/unit/search:__pkg__",
    "//tools/sim:__pkg__",
])

cc_library(
    name = "draw",
    srcs = [
        "demands.cc",
        "dice.h",
        "draw.cc",
        "draw_cluster.cc",
        "draw_cluster.h",
        "draw_fabric.cc",
        "draw_fabric.h",
        "draw_faults.cc",
        "draw_faults.h",
        "draw_workload.cc",
        "draw_workload.h",
        "extent.h",
    ],
    hdrs = [
        "demands.h",
        "draw.h",
    ],
    deps = [
        "//:fmt",
        "//core/base",
        "//core/verbs",
        "//core/wire",
        "//sim/controllers",
        "//sim/scenario",
    ],
)

cc_library(
    name = "isolate",
    srcs = ["isolate.cc"],
    hdrs = ["isolate.h"],
    visibility = [
        "//sim/sweep:__pkg__",
        "//tests/unit/search:__pkg__",
        "//tools/sim:__pkg__",
    ],
    deps = [
        "//:fmt",
        "//core/base",
    ],
)

cc_library(
    name = "search",
    srcs = [
        "search.cc",
        "shrink.cc",
    ],
    hdrs = [
        "search.h",
        "shrink.h",
    ],
    deps = [
        ":draw",
        ":isolate",
        "//:fmt",
        "//core/base",
        "//sim/report",
        "//sim/run",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
    ],
)
