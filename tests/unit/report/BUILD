load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "report_test",
    size = "small",
    srcs = ["report_test.cc"],
    deps = [
        "//:gtest",
        "//sim/report",
        "//sim/run:outcome",
        "//sim/scenario",
    ],
)
