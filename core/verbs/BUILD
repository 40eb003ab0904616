load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "verbs",
    srcs = ["address.cc"],
    hdrs = [
        "address.h",
        "device.h",
        "seals.h",
    ],
    visibility = ["//:project"],
    deps = ["//core/base"],
)
