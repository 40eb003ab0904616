load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "provider_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["//tools:libmprud-fi.so"],
    linkopts = ["-Wl,--export-dynamic"],
    deps = [
        "//:fabric",
        "//:gtest",
        "//:mprud",
        "//frontends/libfabric:batcher",
        "//frontends/libfabric:name",
        "//frontends/libfabric:protocol",
        "//tests/support/cuda",
    ],
)

# It makes a sandbox of its own, as the probe did.
sh_test(
    name = "programs_test",
    srcs = ["programs_test.sh"],
    data = [
        "enter-host",
        "exercise.c",
        "requests.c",
        "//tests/system:harness",
        "//tools:libmprud-fi.so",
    ],
    tags = [
        "exclusive",
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["mpi"],
)

sh_test(
    name = "soft_roce_test",
    srcs = ["soft_roce_test.sh"],
    data = [
        ":provider_test",
        "//tests/system/guest",
    ],
    tags = [
        "exclusive",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["guest"],
)

exports_files(
    ["exercise.c"],
    visibility = ["//tests/system/run:__pkg__"],
)
