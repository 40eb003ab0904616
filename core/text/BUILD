# What people type, in scenario files and on command lines.

load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:project"])

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = ["//:fmt"],
)

cc_library(
    name = "encoding",
    srcs = ["encoding.cc"],
    hdrs = ["encoding.h"],
    deps = ["//:unistring"],
)

cc_library(
    name = "quantity",
    srcs = [
        "decimal.cc",
        "decimal.h",
        "quantity.cc",
    ],
    hdrs = ["quantity.h"],
    deps = [
        ":text",
        "//:fmt",
        "//core/base",
    ],
)

cc_library(
    name = "placement_names",
    hdrs = ["placement_names.h"],
    deps = ["//core/placement:modes"],
)
