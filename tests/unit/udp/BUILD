load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

DEPS = [
    "//backends/os",
    "//backends/udp",
    "//core/base",
    "//core/verbs",
    "//core/wire",
    "//:gtest",
]

cc_test(
    name = "udp_test",
    srcs = [
        "packing_test.cc",
        "presence_test.cc",
        "sending_test.cc",
        "station.h",
        "udp_test.cc",
        "witness.h",
    ],
    deps = DEPS,
)

cc_test(
    name = "obstacles",
    srcs = [
        "obstacles_test.cc",
        "station.h",
        "witness.h",
    ],
    tags = ["manual"],
    deps = DEPS,
)

sh_test(
    name = "obstacles_test",
    srcs = ["isolated.sh"],
    args = ["tests/unit/udp/obstacles"],
    data = [
        ":obstacles",
        "//tests/system:harness",
    ],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["namespaces"],
)

exports_files(
    ["isolated.sh"],
    visibility = ["//tests/api:__pkg__"],
)
