load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "memory_test",
    size = "small",
    srcs = ["memory_test.cc"],
    deps = [
        "//:gtest",
        "//backends/memory",
        "//core/verbs",
    ],
)
