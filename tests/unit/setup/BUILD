load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "choice_test",
    size = "small",
    srcs = ["choice_test.cc"],
    deps = [
        "//backends/host",
        "//backends/open",
        "//backends/open:environment",
        "//backends/setup",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "probe_test",
    size = "small",
    srcs = ["probe_test.cc"],
    deps = [
        "//backends/memory",
        "//backends/setup",
        "//core/base",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "exchange_test",
    srcs = ["exchange_test.cc"],
    deps = [
        "//backends/host",
        "//backends/setup",
        "//tools/host:session",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "proof_test",
    size = "small",
    srcs = ["proof_test.cc"],
    deps = [
        "//backends/host",
        "//backends/setup",
        "//tools/system:gtest",
    ],
)
