load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "check_test",
    size = "small",
    srcs = [
        "bytes_test.cc",
        "check_test.cc",
        "fixture.h",
        "shared_test.cc",
    ],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/verbs",
        "//sim/check",
        "//sim/measure",
        "//sim/nic",
        "//sim/scenario",
    ],
)
