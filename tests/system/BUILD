load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_library", "cc_test")

# It replaces malloc, as the sanitizers do.
cc_test(
    name = "footprint_test",
    srcs = ["footprint_test.cc"],
    tags = ["no-sanitizer"],
    deps = [
        "//:gtest",
        "//core/base",
        "//tools/bench:transfer",
    ],
)

cc_test(
    name = "bench_test",
    srcs = ["bench_test.cc"],
    data = ["//tools:mprud-bench"],
    deps = [
        "//:gtest",
        "//:json",
    ],
)

sh_test(
    name = "instructions_test",
    srcs = ["instructions_test.sh"],
    data = [
        "//:docs/performance.md",
        "//tools:mprud-bench",
        "//tools/bench:instructions",
    ],
    tags = ["no-sanitizer"],
    target_compatible_with = select({
        "//tools/bazel:optimized": [],
        "//conditions:default": [":skipped_because_the_build_is_not_optimized"],
    }),
)

# No platform has it. Debian's Bazel lacks `@platforms//:incompatible`.
constraint_setting(name = "optimizer")

constraint_value(
    name = "skipped_because_the_build_is_not_optimized",
    constraint_setting = ":optimizer",
)

filegroup(
    name = "harness",
    testonly = True,
    srcs = [
        "cases.sh",
        "copy.sh",
        "namespaces.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "copy",
    testonly = True,
    srcs = [
        ":harness",
        "//tools:mprud",
    ],
)

sh_test(
    name = "soft_roce_test",
    size = "large",
    srcs = ["soft_roce_test.sh"],
    data = [
        ":copy",
        "//tests/system/guest",
    ],
    tags = [
        "exclusive",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["guest"],
)

# These two make a sandbox of their own, as the probe did.
sh_test(
    name = "udp_test",
    srcs = ["udp_test.sh"],
    data = [":copy"],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["namespaces"],
)

sh_test(
    name = "udp_speed_test",
    srcs = ["udp_speed_test.sh"],
    data = [":copy"],
    tags = [
        "exclusive",
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["namespaces"],
)

cc_test(
    name = "doctor_test",
    srcs = ["doctor_test.cc"],
    data = ["//tools:mprud"],
    deps = [
        "//:gtest",
        "//:json",
    ],
)

sh_test(
    name = "doctor_paths_test",
    srcs = ["doctor_paths_test.sh"],
    data = [":copy"],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["namespaces"],
)

sh_test(
    name = "watch_test",
    srcs = ["watch_test.sh"],
    data = [
        ":copy",
        "//:manual",
        "//sim/scenarios:link-failure.yaml",
        "//tools:mprud-sim",
        "//tools/wireshark:mprud.lua",
    ],
    tags = [
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["wireshark"],
)

cc_library(
    name = "program",
    testonly = True,
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    data = ["//tools:mprud"],
    deps = [
        "//:gtest",
        "//:json",
    ],
)

cc_test(
    name = "copy_test",
    srcs = [
        "copy_file_test.cc",
        "copy_fixture.h",
        "copy_folder_test.cc",
        "copy_key_test.cc",
        "copy_resume_test.cc",
        "copy_test.cc",
    ],
    deps = [":program"],
)

cc_test(
    name = "perf_test",
    srcs = ["perf_test.cc"],
    deps = [":program"],
)

# A library that is built with a sanitizer cannot be linked into a plain program.
sh_test(
    name = "install_test",
    srcs = ["install_test.sh"],
    data = [
        "cases.sh",
        "installed.sh",
        "//tools/package",
    ],
    tags = ["no-sanitizer"],
)

sh_test(
    name = "page_file_test",
    srcs = ["page_file_test.sh"],
    data = [
        "cases.sh",
        "//tools:mprud-sim",
    ],
)

# Chromium makes a sandbox of its own.
sh_test(
    name = "page_test",
    timeout = "long",
    srcs = ["page_test.sh"],
    data = [
        "cases.sh",
        "page_inspect.js",
        "//tools:mprud-sim",
    ],
    tags = ["no-sandbox"],
    target_compatible_with = NEEDS["browser"],
)
