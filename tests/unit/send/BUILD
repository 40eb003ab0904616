load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "send_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//:gtest",
        "//core/transport:parts",
        "//tests/support:half",
    ],
)
