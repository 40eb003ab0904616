load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "placement_test",
    size = "small",
    srcs = ["placement_test.cc"],
    deps = [
        "//core/base",
        "//core/placement",
        "//tools/system:gtest",
    ],
)
