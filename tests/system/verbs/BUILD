load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

# The library comes before libibverbs, which is all that LD_PRELOAD does.
cc_test(
    name = "calls_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + ["//tools:libmprud-verbs.so"],
    deps = [
        "//:mprud",
        "//tools/adapters/verbs:identity",
        "//tools/system:gtest",
        "//tools/system:ibverbs",
    ],
)

filegroup(
    name = "programs",
    testonly = True,
    srcs = [
        "programs.sh",
        "//tests/system:harness",
        "//tools:libmprud-verbs.so",
        "//tools/adapters/verbs:dat.conf",
    ],
)

sh_test(
    name = "udp_test",
    srcs = ["udp_test.sh"],
    data = [
        ":calls_test",
        ":programs",
    ],
    tags = [
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["namespaces"] + NEEDS["verbs"],
)

sh_test(
    name = "soft_roce_test",
    srcs = ["soft_roce_test.sh"],
    data = [
        ":programs",
        "//tests/system/guest",
    ],
    tags = [
        "exclusive",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["guest"] + NEEDS["verbs"],
)
