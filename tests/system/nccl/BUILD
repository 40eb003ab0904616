load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "ring",
    testonly = True,
    srcs = [
        "fifo.cc",
        "groups.cc",
        "ring.cc",
    ],
    hdrs = [
        "fifo.h",
        "groups.h",
        "ring.h",
    ],
    copts = ["-O1"],
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = ["//tools/nccl:net"],
)

cc_test(
    name = "plugin_test",
    srcs = ["plugin_test.cc"],
    data = ["//frontends/nccl:libnccl-net-mprud.so"],
    linkopts = [
        "-Wl,--export-dynamic-symbol=sendmmsg",
        "-Wl,--export-dynamic-symbol=sendto",
    ],
    linkstatic = True,
    deps = [
        ":ring",
        "//:gtest",
        "//:mprud",
        "//frontends/nccl",
        "//frontends/nccl:process",
        "//tests/support/cuda",
        "//tools/nccl:mistreat",
        "//tools/nccl:net",
    ],
)

cc_test(
    name = "fabric_test",
    srcs = ["fabric_test.cc"],
    deps = [
        ":ring",
        "//:gtest",
        "//:mprud_sim",
        "//frontends/nccl",
    ],
)

sh_test(
    name = "soft_roce_test",
    srcs = ["soft_roce_test.sh"],
    data = [
        ":plugin_test",
        "//tests/system/guest",
    ],
    tags = [
        "exclusive",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["guest"],
)
