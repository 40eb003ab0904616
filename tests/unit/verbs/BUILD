load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "address_test",
    size = "small",
    srcs = ["address_test.cc"],
    deps = [
        "//:gtest",
        "//core/verbs",
    ],
)
