# The two promises. docs/compatibility.md says how to add a release.

package(default_testonly = True)

PARTS = glob(["*.*.*/**"]) + [
    "lists.sh",
    "//frontends/include:headers",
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
