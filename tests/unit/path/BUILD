load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "path_test",
    size = "small",
    srcs = ["path_test.cc"],
    deps = [
        "//core/base",
        "//core/path",
        "//tools/system:gtest",
    ],
)
