# libFuzzer targets. They need clang; tools/fuzz builds and runs them.

load("@rules_cc//cc:defs.bzl", "cc_binary")

# Its functions come first, and so take the place of the library's.
PLAYED = ["-Wl,--allow-multiple-definition"]

[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        name + ".cc",
        "entry.cc",
        "input.h",
        "scratch.h",
    ] + (glob(["peers.*"]) if linkopts == PLAYED else []),
    linkopts = ["-fsanitize=fuzzer"] + linkopts,
    tags = ["manual"],
    deps = deps,
) for name, linkopts, deps in [
    (
        "arguments",
        [],
        [
            "//frontends/libfabric",
            "//tools/program:flags",
        ],
    ),
    (
        "datagram",
        [],
        [
            "//:gtest",
            "//tests/support",
        ],
    ),
    (
        "fabric",
        PLAYED,
        ["//frontends/libfabric"],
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
        "notes",
        ["-Wl,--wrap=mprud_post"],
        [
            "//tools/program:channel",
            "//tools/program:copy",
            "//tools/program:files",
            "//tools/program:perf",
            "//tools/program:session",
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
    (
        "text",
        [],
        [
            "//backends/ibverbs",
            "//frontends/c",
            "//frontends/c:address",
            "//frontends/c:environment",
            "//frontends/nccl:process",
            "//frontends/verbs:identity",
            "//frontends/watch:metrics",
        ],
    ),
    (
        "udp",
        ["-Wl,--wrap=recvmsg,--wrap=recvmmsg"],
        ["//backends/udp"],
    ),
    (
        "verbs",
        PLAYED,
        ["//frontends/verbs"],
    ),
]]
