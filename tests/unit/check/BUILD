load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "check_test",
    size = "small",
    srcs = [
        "bytes_test.cc",
        "check_test.cc",
        "fixture.h",
    ],
    deps = [
        "//core/base",
        "//core/verbs",
        "//sim/check",
        "//sim/nic",
        "//sim/scenario",
        "//tools/measure",
        "//tools/system:gtest",
    ],
)
