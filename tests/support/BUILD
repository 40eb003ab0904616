load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["half.h"],
    ),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/transport:checked",
        "//core/verbs",
        "//core/wire",
        "//sim/nic",
    ],
)

cc_library(
    name = "half",
    testonly = True,
    hdrs = ["half.h"],
    visibility = ["//tests/unit:__subpackages__"],
    deps = [
        ":support",
        "//core/transport:parts",
    ],
)
