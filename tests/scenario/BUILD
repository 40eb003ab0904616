load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "run_test",
    srcs = ["run_test.cc"],
    deps = [
        "//sim/report",
        "//sim/run",
        "//sim/run:spin_guard",
        "//sim/scenario:reader",
        "//:gtest",
    ],
)

cc_test(
    name = "baseline_test",
    srcs = ["baseline_test.cc"],
    data = ["//sim/scenarios:clean.yaml"],
    deps = [
        "//sim/report",
        "//sim/run",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//sim/search:draw",
        "//:gtest",
    ],
)

cc_test(
    name = "cluster_test",
    srcs = [
        "cluster_test.cc",
        "limit_test.cc",
    ],
    deps = [
        "//:gtest",
        "//sim/report",
        "//sim/run",
        "//sim/scenario",
        "//sim/scenario:reader",
    ],
)

cc_test(
    name = "large_run_test",
    srcs = ["large_run_test.cc"],
    deps = [
        "//sim/run",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//:gtest",
    ],
)

cc_test(
    name = "application_test",
    srcs = ["application_test.cc"],
    data = ["//sim/scenarios:link-failure.yaml"],
    deps = [
        "//:mprud_sim",
        "//:gtest",
    ],
)

cc_test(
    name = "upload_example_test",
    srcs = ["//docs/examples:upload_test.cc"],
    deps = [
        "//:mprud_sim",
        "//:gtest",
    ],
)

cc_test(
    name = "program_test",
    srcs = ["program_test.cc"],
    data = ["//tools:mprud-sim"],
    deps = [
        "//core/base",
        "//:gtest",
        "//:json",
    ],
)

sh_test(
    name = "search_test",
    srcs = ["search_test.sh"],
    args = ["1..100"],
    data = ["//tools:mprud-sim"],
)

# A seed takes many times as long under a sanitizer.
sh_test(
    name = "longer_search_test",
    srcs = ["search_test.sh"],
    args = ["101..2000"],
    data = ["//tools:mprud-sim"],
    tags = ["no-sanitizer"],
)

# The sanitizers reserve terabytes.
sh_test(
    name = "out_of_memory_test",
    srcs = ["out_of_memory_test.sh"],
    data = [
        "//sim/scenarios:clean.yaml",
        "//tools:mprud-sim",
    ],
    tags = ["no-sanitizer"],
)

sh_test(
    name = "grid_test",
    srcs = ["//tools/bench:grid"],
    args = ["--simulator=tools/mprud-sim --seed=1 --rounds=2 messages loss slow-link incast"],
    data = ["//tools:mprud-sim"],
    tags = ["no-sanitizer"],
)
