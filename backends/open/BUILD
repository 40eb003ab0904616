load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:project"])

cc_library(
    name = "environment",
    srcs = [
        "environment.cc",
        "values.cc",
    ],
    hdrs = [
        "environment.h",
        "values.h",
    ],
    deps = [
        "//backends/host",
        "//core/base",
        "//core/verbs",
        "//core/wire",
        "//tools/system:fmt",
        "//tools/text",
        "//tools/text:quantity",
    ],
)

cc_library(
    name = "open",
    srcs = ["open.cc"],
    hdrs = ["open.h"],
    deps = [
        "//backends/host",
        "//backends/ibverbs",
        "//backends/udp",
        "//core/base",
        "//tools/system:fmt",
        "//tools/text",
    ],
)
