load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "ibverbs",
    hdrs = ["ibverbs.h"],
    visibility = ["//:project"],
    deps = [
        ":unlinked",
        "//backends/host",
        "//backends/host:signals",
        "//core/base",
        "//tools/system:ibverbs",
    ],
)

# Without libibverbs, so that tests can link a fake in its place.
cc_library(
    name = "unlinked",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    linkstatic = True,
    visibility = ["//tests/unit/ibverbs:__pkg__"],
    deps = [
        "//backends/host",
        "//backends/host:signals",
        "//core/base",
        "//core/verbs",
        "//tools/system:fmt",
    ],
)
