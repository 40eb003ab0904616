load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "collective_test",
    size = "small",
    srcs = ["collective_test.cc"],
    deps = [
        "//:gtest",
        "//sim/collective",
        "//sim/scenario",
    ],
)
