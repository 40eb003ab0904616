load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "recovery_test",
    size = "small",
    srcs = ["recovery_test.cc"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/recovery:checked",
        "//core/wire",
    ],
)
