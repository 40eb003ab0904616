load("@rules_cc//cc:defs.bzl", "cc_test")

# It replaces malloc, as the sanitizers do.
cc_test(
    name = "footprint_test",
    srcs = ["footprint_test.cc"],
    tags = ["no-sanitizer"],
    deps = [
        "//core/base",
        "//tools/bench:transfer",
        "//tools/system:gtest",
    ],
)

cc_test(
    name = "bench_test",
    srcs = ["bench_test.cc"],
    data = ["//tools:mprud-bench"],
    deps = [
        "//tools/system:gtest",
        "//tools/system:json",
    ],
)

config_setting(
    name = "optimized",
    values = {"compilation_mode": "opt"},
)

sh_test(
    name = "instructions_test",
    srcs = ["instructions_test.sh"],
    data = [
        "//tools:mprud-bench",
        "//tools/bench:instructions",
    ],
    tags = ["no-sanitizer"],
    target_compatible_with = select({
        ":optimized": [],
        "//conditions:default": ["@platforms//:incompatible"],
    }),
)
