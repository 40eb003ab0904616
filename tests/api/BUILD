# The public API, as its users see it, over UDP on loopback.

load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "api_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "network_test.cc",
            "simulated_test.cc",
            "threads_test.cc",
        ],
    ),
    deps = [
        "//:mprud",
        "//backends/os",
        "//frontends/c:courtesy",
        "//:gtest",
    ],
)

cc_test(
    name = "simulated_test",
    srcs = ["simulated_test.cc"],
    deps = [
        "//:gtest",
        "//:mprud_sim",
    ],
)

cc_test(
    name = "threads_test",
    srcs = ["threads_test.cc"],
    deps = [
        "//:mprud",
        "//tools/bench/threads:workload",
        "//:gtest",
    ],
)

cc_test(
    name = "network",
    srcs = ["network_test.cc"],
    tags = ["manual"],
    deps = [
        "//:mprud",
        "//backends/os",
        "//:gtest",
    ],
)

sh_test(
    name = "network_test",
    srcs = ["//tests/unit/udp:isolated.sh"],
    args = ["tests/api/network"],
    data = [
        ":network",
        "//tests/system:harness",
    ],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["namespaces"],
)

sh_test(
    name = "programs_test",
    srcs = ["programs_test.sh"],
    data = [
        "//:manual",
        "//frontends/include:headers",
        "//docs/examples:epoll_store",
        "//docs/examples:hello",
        "//docs/examples:key_value",
        "//docs/examples:read_file",
        "//tests/system:harness",
        "//tools:libmprud.so",
        "//tools/bench/threads",
    ],
    tags = ["no-sanitizer"],
)
