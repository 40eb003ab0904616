load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "reader_test",
    size = "small",
    srcs = ["reader_test.cc"],
    data = ["//sim/scenarios"],
    deps = [
        "//:gtest",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
    ],
)

cc_test(
    name = "refusal_test",
    size = "small",
    srcs = ["refusal_test.cc"],
    deps = [
        "//:gtest",
        "//sim/scenario:reader",
    ],
)

cc_test(
    name = "formats_test",
    size = "small",
    srcs = ["formats_test.cc"],
    deps = [
        "//:gtest",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
    ],
)

cc_test(
    name = "parts_test",
    size = "small",
    srcs = ["parts_test.cc"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/text:quantity",
        "//sim/scenario",
    ],
)
