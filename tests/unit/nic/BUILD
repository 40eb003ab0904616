load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "nic_test",
    size = "small",
    srcs = [
        "nic_fixture.h",
        "nic_test.cc",
        "watching_test.cc",
    ],
    deps = [
        "//core/base",
        "//core/verbs",
        "//sim/nic",
        "//tests/support",
        "//tools/system:gtest",
    ],
)
