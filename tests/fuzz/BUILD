# libFuzzer targets. They need clang; tools/fuzz builds and runs them.

load("@rules_cc//cc:defs.bzl", "cc_binary")

[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        name + ".cc",
        "entry.cc",
        "input.h",
    ],
    linkopts = ["-fsanitize=fuzzer"] + linkopts,
    tags = ["manual"],
    deps = deps,
) for name, linkopts, deps in [
    (
        "datagram",
        [],
        [
            "//:gtest",
            "//tests/support",
        ],
    ),
    (
        "files",
        ["-Wl,--wrap=fopen"],
        [
            "//sim/scenario",
            "//sim/scenario:reader",
            "//sim/scenario:writer",
        ],
    ),
    (
        "folder",
        [],
        [
            "//tools/program:copy",
            "//tools/program:files",
        ],
    ),
    (
        "sealed",
        [],
        [
            "//:gtest",
            "//core/wire",
            "//tests/support",
        ],
    ),
    (
        "setup",
        [],
        [
            "//backends/memory",
            "//backends/os",
            "//frontends/c:address",
            "//tools/program:channel",
            "//tools/setup",
        ],
    ),
]]
