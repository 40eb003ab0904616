load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "setup",
    srcs = glob(["*.cc"]) + ["codec.h"],
    hdrs = glob(
        ["*.h"],
        exclude = ["codec.h"],
    ),
    visibility = ["//:tools_and_tests"],
    deps = [
        "//:asio",
        "//:fmt",
        "//:sodium",
        "//backends/open",
        "//backends/os",
        "//core/base",
        "//core/placement:modes",
        "//core/text",
        "//core/text:placement_names",
        "//core/verbs",
        "//core/wire",
        "//frontends/c",
        "//frontends/c:address",
        "//frontends/c:environment",
        "//frontends/include",
    ],
)
