# The libfabric provider. //tools:libmprud-fi.so links it.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "name",
    srcs = ["name.cc"],
    hdrs = ["name.h"],
    visibility = ["//tests/system/fabric:__pkg__"],
)

cc_library(
    name = "fabric",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["name.*"],
    ),
    linkstatic = True,
    visibility = ["//tools:__pkg__"],
    deps = [
        ":name",
        "//:mprud",
        "//tools/adapters/common:counters",
        "//tools/adapters/common:uncancellable",
        "//tools/system:fabric",
    ],
    alwayslink = True,
)

exports_files(["exports.lds"])
