load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "transfer",
    srcs = [
        "pair.cc",
        "transfer.cc",
    ],
    hdrs = [
        "pair.h",
        "transfer.h",
    ],
    visibility = [
        "//tests/system:__pkg__",
        "//tests/unit/mprud:__pkg__",
    ],
    deps = [
        "//backends/memory",
        "//backends/os",
        "//backends/sealed",
        "//core/base",
        "//core/transport",
        "//core/verbs",
    ],
)

cc_library(
    name = "main",
    srcs = [
        "cold_copy.cc",
        "cold_copy.h",
        "command.cc",
        "command.h",
        "cores.cc",
        "cores.h",
        "main.cc",
        "sealed.cc",
        "sealed.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":transfer",
        "//:cli11",
        "//:fmt",
        "//backends/memory",
        "//backends/os",
        "//backends/sealed",
        "//tools/cli",
    ],
    alwayslink = True,
)

exports_files(
    ["grid"],
    visibility = ["//tests/scenario:__pkg__"],
)

exports_files(
    ["instructions"],
    visibility = ["//tests/system:__pkg__"],
)
