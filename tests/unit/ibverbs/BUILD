load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "ibverbs_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # The tests take a second to run, and a minute to optimize.
    copts = ["-O0"],
    deps = [
        "//backends/host",
        "//backends/ibverbs:unlinked",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//tools/system:gtest",
    ],
)
