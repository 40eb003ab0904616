load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "nic_test",
    size = "small",
    srcs = [
        "host_test.cc",
        "nic_fixture.h",
        "nic_test.cc",
        "watching_test.cc",
    ],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/verbs",
        "//sim/nic",
        "//tests/support",
    ],
)
