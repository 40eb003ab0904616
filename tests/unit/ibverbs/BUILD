load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "fake",
    testonly = True,
    srcs = glob(["fake_*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O0"],
    linkstatic = True,
    deps = [
        "//:gtest",
        "//backends/ibverbs:unlinked",
        "//backends/os",
        "//core/verbs",
    ],
    alwayslink = True,
)

cc_test(
    name = "ibverbs_test",
    size = "medium",
    srcs = [
        "crew_test.cc",
        "device_test.cc",
        "survey_test.cc",
        "transfer_test.cc",
    ],
    deps = [
        ":fake",
        "//backends/os",
        "//core/base",
        "//core/transport:checked",
    ],
)

# The real libibverbs is linked too, but the fake's calls come first.
cc_test(
    name = "library_test",
    srcs = [
        "library_test.cc",
        "with_gpu_test.cc",
    ],
    linkstatic = True,
    deps = [
        ":fake",
        "//frontends/c",
        "//frontends/include",
        "//tests/support/cuda",
        "//tools/program:session",
        "//tools/setup",
    ],
)

cc_test(
    name = "system_test",
    srcs = ["system_test.cc"],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["namespaces"],
    deps = [
        ":fake",
        "//backends/ibverbs:unlinked",
        "//backends/os",
    ],
)
