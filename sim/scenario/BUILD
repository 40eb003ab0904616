load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//sim:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "scenario",
    srcs = ["topology.cc"],
    hdrs = [
        "metric_names.h",
        "names.h",
        "scenario.h",
        "topology.h",
    ],
    deps = [
        "//core/base",
        "//core/placement:modes",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    visibility = ["//visibility:private"],
    deps = ["//tools/system:fmt"],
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
        "//core/base",
        "//tools/system:fmt",
    ],
)

cc_library(
    name = "reader",
    hdrs = ["reader.h"],
    deps = [
        ":scenario",
        "//core/base",
    ],
)

cc_library(
    name = "writer",
    srcs = ["writer.cc"],
    hdrs = ["writer.h"],
    deps = [
        ":quantity",
        ":scenario",
        "//tools/system:fmt",
    ],
)
