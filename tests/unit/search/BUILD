load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "search_test",
    size = "small",
    srcs = ["search_test.cc"],
    deps = [
        "//:gtest",
        "//sim/report",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
        "//sim/search",
        "//sim/search:draw",
    ],
)
