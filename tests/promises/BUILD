# What each release has promised its users. docs/compatibility.md says how to add one.

load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_testonly = True)

cc_binary(
    name = "layouts",
    srcs = ["layouts.cc"],
    copts = ["-O0"],
    deps = [
        "//backends/setup",
        "//core/wire",
        "//tools/adapters/fabric:protocol",
        "//tools/host:channel",
    ],
)

PARTS = glob(["*.*.*/**"]) + [
    "lists.sh",
    ":layouts",
    "//core/api:headers",
    "//sim/app:mprud/sim.h",
    "//tests/system:harness",
    "//tools:libmprud-fi.so",
    "//tools:libmprud-verbs.so",
    "//tools:libmprud.so",
    "//tools:libmprud_sim.so",
    "//tools:mprud",
    "//tools:mprud-bench",
    "//tools:mprud-sim",
]

sh_test(
    name = "promises_test",
    srcs = ["promises_test.sh"],
    data = PARTS,
    tags = ["no-sanitizer"],
)

sh_binary(
    name = "record",
    srcs = ["record.sh"],
    data = PARTS,
)
