load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "check_test",
    size = "small",
    srcs = ["check_test.cc"],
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
