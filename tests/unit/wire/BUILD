load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "wire_test",
    size = "small",
    srcs = ["wire_test.cc"],
    deps = [
        "//core/base",
        "//core/wire",
        "//tools/system:gtest",
    ],
)
