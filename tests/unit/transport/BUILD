load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "transport_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//core/base",
        "//core/path:controller",
        "//core/transport",
        "//core/verbs",
        "//core/wire",
        "//sim/nic",
        "//tests/support",
        "//tools/system:gtest",
    ],
)
