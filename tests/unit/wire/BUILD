load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "wire_test",
    size = "small",
    srcs = ["wire_test.cc"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/wire",
    ],
)
