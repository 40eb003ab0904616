# The public API, as its users see it, over UDP on loopback.

load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "api_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//:mprud",
        "//backends/host",
        "//tools/system:gtest",
    ],
)
