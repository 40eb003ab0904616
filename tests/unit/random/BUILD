load("//tools/bazel:cc.bzl", "cc_test")

# For a longer run: --test_env=SEEDS=10000
cc_test(
    name = "random_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//:gtest",
        "//core/base",
        "//core/transport:checked",
        "//core/wire",
        "//tests/support",
    ],
)
