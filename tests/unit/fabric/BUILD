load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "fabric_test",
    size = "small",
    srcs = [
        "fabric_test.cc",
        "faults_test.cc",
        "graph_test.cc",
        "routing_test.cc",
        "traffic.cc",
        "traffic.h",
    ],
    deps = [
        "//:gtest",
        "//core/base",
        "//core/verbs",
        "//sim/fabric",
        "//sim/nic",
        "//sim/scenario",
    ],
)
