load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "ibverbs_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//backends/host",
        "//backends/ibverbs:unlinked",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//tools/system:gtest",
    ],
)
