load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "placement_test",
    size = "small",
    srcs = ["placement_test.cc"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/placement:checked",
    ],
)
