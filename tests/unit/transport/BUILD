load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "transport_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//:gtest",
        "//core/base",
        "//core/congestion:controller",
        "//core/transport:checked",
        "//core/verbs",
        "//core/wire",
        "//sim/nic",
        "//tests/support",
    ],
)
