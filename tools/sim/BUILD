load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "main",
    srcs = [
        "commands.cc",
        "commands.h",
        "main.cc",
        "out_of_memory.cc",
        "out_of_memory.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//:cli11",
        "//:fmt",
        "//:mimalloc",
        "//core/base",
        "//core/text:quantity",
        "//sim/page",
        "//sim/report",
        "//sim/run",
        "//sim/run:file_transfer",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
        "//sim/search",
        "//sim/search:draw",
        "//sim/search:isolate",
        "//sim/sweep",
        "//tools/cli",
        "//tools/program:files",
    ],
    alwayslink = True,
)
