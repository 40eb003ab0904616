load("//tools/bazel:cc.bzl", "cc_library")

# The state machines of one queue pair, which need no fabric.
cc_library(
    name = "queue_pair",
    srcs = [
        "dcqcn.cc",
        "headers.cc",
        "requester.cc",
        "responder.cc",
        "selective.cc",
        "send_half.cc",
    ],
    hdrs = [
        "dcqcn.h",
        "headers.h",
        "parameters.h",
        "receive_half.h",
        "requester.h",
        "responder.h",
        "selective.h",
        "send_half.h",
    ],
    visibility = ["//tests/unit/baseline:__pkg__"],
    deps = [
        "//core/base",
        "//sim/nic",
    ],
)

cc_library(
    name = "baseline",
    srcs = [
        "baseline.cc",
        "connection.cc",
        "connection.h",
        "rc_nic.cc",
        "rc_nic.h",
    ],
    hdrs = ["baseline.h"],
    visibility = ["//sim/run:__pkg__"],
    deps = [
        ":queue_pair",
        "//core/base",
        "//core/verbs",
        "//sim/fabric",
        "//sim/nic",
        "//sim/run:alarm",
        "//sim/run:transport",
        "//sim/scenario",
    ],
)
