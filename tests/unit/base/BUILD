load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "base_test",
    size = "small",
    srcs = ["base_test.cc"],
    deps = [
        "//:gtest",
        "//core/base",
    ],
)
