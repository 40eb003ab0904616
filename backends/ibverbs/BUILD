load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "ibverbs",
    hdrs = ["ibverbs.h"],
    visibility = ["//:backends_and_above"],
    deps = [
        ":unlinked",
        "//:ibverbs",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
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
        "//:fmt",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
        "//core/text",
        "//core/verbs",
    ],
)
