load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:backends_and_above"])

cc_library(
    name = "open",
    srcs = ["open.cc"],
    hdrs = ["open.h"],
    deps = [
        "//:fmt",
        "//backends/ibverbs",
        "//backends/os",
        "//backends/udp",
        "//core/base",
        "//core/text",
        "//core/wire",
    ],
)
