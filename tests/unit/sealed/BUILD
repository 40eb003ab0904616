load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "sealed_test",
    size = "small",
    srcs = [
        "connection_test.cc",
        "parts_test.cc",
    ],
    deps = [
        "//:gtest",
        "//backends/sealed",
        "//core/base",
        "//core/wire",
        "//tests/support",
    ],
)

cc_test(
    name = "library_test",
    size = "small",
    srcs = ["library_test.cc"],
    deps = [
        "//:gtest",
        "//frontends/c",
        "//frontends/include",
    ],
)
