# What drives NCCL's plugin: without NCCL for the tests and the benchmark, and with it in `check`.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "net",
    srcs = ["net.cc"],
    hdrs = ["net.h"],
    copts = ["-O1"],
    linkopts = ["-ldl"],
    linkstatic = True,
    visibility = ["//tests/system/nccl:__pkg__"],
    deps = ["//frontends/nccl:abi"],
)

cc_library(
    name = "mistreat",
    srcs = ["mistreat.cc"],
    hdrs = ["mistreat.h"],
    visibility = ["//tests/system/nccl:__pkg__"],
)

cc_binary(
    name = "liblossy.so",
    srcs = ["lossy.cc"],
    linkshared = True,
    deps = [":mistreat"],
)

cc_binary(
    name = "bench",
    srcs = ["bench.cc"],
    data = ["//frontends/nccl:libnccl-net-mprud.so"],
    deps = [
        ":net",
        "//:fmt",
        "//:mprud",
    ],
)
