load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "path_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//core/base",
        "//core/path",
        "//core/path:controller",
        "//tools/system:gtest",
    ],
)
