load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "choice_test",
    size = "small",
    srcs = ["choice_test.cc"],
    deps = [
        "//:gtest",
        "//backends/open",
        "//backends/os",
        "//frontends/c:environment",
        "//tools/setup",
    ],
)

cc_test(
    name = "probe_test",
    size = "small",
    srcs = ["probe_test.cc"],
    deps = [
        "//:gtest",
        "//backends/memory",
        "//core/base",
        "//frontends/c:pools",
        "//tools/setup",
    ],
)

cc_test(
    name = "exchange_test",
    srcs = ["exchange_test.cc"],
    deps = [
        "//:gtest",
        "//backends/os",
        "//tools/program:session",
        "//tools/setup",
    ],
)

cc_test(
    name = "proof_test",
    size = "small",
    srcs = ["proof_test.cc"],
    deps = [
        "//:gtest",
        "//backends/os",
        "//tools/setup",
    ],
)
