load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "reader_test",
    size = "small",
    srcs = ["reader_test.cc"],
    data = ["//sim/scenarios"],
    deps = [
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "refusal_test",
    size = "small",
    srcs = ["refusal_test.cc"],
    deps = [
        "//sim/scenario:reader",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "formats_test",
    size = "small",
    srcs = ["formats_test.cc"],
    deps = [
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/scenario:writer",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "parts_test",
    size = "small",
    srcs = ["parts_test.cc"],
    deps = [
        "//core/base",
        "//sim/scenario",
        "//tools/system:gtest",
        "//tools/text:quantity",
    ],
)
