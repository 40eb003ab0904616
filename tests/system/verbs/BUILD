load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

# The library comes before libibverbs, which is all that LD_PRELOAD does.
RIG = [
    "rig.cc",
    "rig.h",
    "//tools:libmprud-verbs.so",
]

cc_test(
    name = "calls_test",
    srcs = [
        "entry_test.cc",
        "extended_test.cc",
        "failure_test.cc",
        "flush_test.cc",
        "identity_test.cc",
        "manager_test.cc",
        "refusal_test.cc",
        "shared_test.cc",
        "symbols_test.cc",
        "transfer_test.cc",
    ] + RIG,
    linkopts = ["-ldl"],
    deps = [
        "//:gtest",
        "//:ibverbs",
        "//:mprud",
        "//frontends/verbs:identity",
    ],
)

# Sanitizers cannot follow threads after a fork, or do without memory.
cc_test(
    name = "extremes_test",
    srcs = [
        "limit_test.cc",
        "process_test.cc",
    ] + RIG,
    tags = ["no-sanitizer"],
    deps = [
        "//:gtest",
        "//:ibverbs",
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
