load("@machine//:needs.bzl", "NEEDS")
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:cc.bzl", "cc_library")

package(default_testonly = True)

cc_library(
    name = "conversations",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O1"],
    deps = [
        "//:mprud",
        "//sim/measure",
        "//:fmt",
    ],
)

cc_binary(
    name = "peer",
    deps = [":conversations"],
)

PARTS = [
    "judge.awk",
    ":peer",
    "//tests/system:harness",
]

sh_binary(
    name = "soak",
    srcs = ["soak.sh"],
    data = PARTS,
)

sh_test(
    name = "short_test",
    srcs = ["soak.sh"],
    args = [
        "5",
        "2",
    ],
    data = PARTS,
    tags = [
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["namespaces"],
)
