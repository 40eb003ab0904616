load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "queue_pair_test",
    srcs = [
        "queue_pair_test.cc",
        "selective_test.cc",
    ],
    deps = [
        "//:gtest",
        "//sim/baseline:queue_pair",
    ],
)
