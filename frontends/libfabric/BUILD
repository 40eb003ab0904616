# The libfabric provider. //tools:libmprud-fi.so links it.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "name",
    srcs = ["name.cc"],
    hdrs = ["name.h"],
    linkstatic = True,
    visibility = ["//tests/system/libfabric:__pkg__"],
    deps = ["//frontends/include"],
)

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
    visibility = ["//tests/system/libfabric:__pkg__"],
    deps = [":name"],
)

cc_library(
    name = "batcher",
    hdrs = ["batcher.h"],
    visibility = ["//tests/system/libfabric:__pkg__"],
    deps = ["//:fabric"],
)

cc_library(
    name = "libfabric",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "batcher.h",
            "name.*",
            "protocol.h",
        ],
    ),
    linkstatic = True,
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        ":batcher",
        ":name",
        ":protocol",
        "//:fabric",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
        "//frontends/c",
        "//frontends/common:uncancellable",
        "//frontends/include",
    ],
    alwayslink = True,
)

exports_files(
    ["exports.lds"],
    visibility = ["//tools:__pkg__"],
)
