# The libfabric provider. //tools:libmprud-fi.so links it.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "name",
    srcs = ["name.cc"],
    hdrs = ["name.h"],
    visibility = ["//tests/system/fabric:__pkg__"],
)

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
    visibility = ["//tests/system/fabric:__pkg__"],
    deps = [":name"],
)

cc_library(
    name = "fabric",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "name.*",
            "protocol.h",
        ],
    ),
    linkstatic = True,
    visibility = ["//tools:__pkg__"],
    deps = [
        ":name",
        ":protocol",
        "//:mprud",
        "//backends/host:signals",
        "//backends/open",
        "//backends/open:environment",
        "//tools/adapters/common:counters",
        "//tools/adapters/common:fork_watch",
        "//tools/adapters/common:uncancellable",
        "//tools/system:fabric",
    ],
    alwayslink = True,
)

exports_files(
    ["exports.lds"],
    visibility = ["//tools:__pkg__"],
)
