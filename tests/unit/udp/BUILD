load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "udp_test",
    srcs = ["udp_test.cc"],
    deps = [
        "//backends/host",
        "//backends/udp",
        "//core/base",
        "//core/verbs",
        "//tools/system:gtest",
    ],
)
