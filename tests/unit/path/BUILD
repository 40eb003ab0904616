load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "path_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//:gtest",
        "//core/base",
        "//core/congestion:controller",
        "//core/path:checked",
        "//core/wire",
    ],
)
