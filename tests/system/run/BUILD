load("@machine//:needs.bzl", "NEEDS")

filegroup(
    name = "prefix",
    testonly = True,
    srcs = [
        "prefix.sh",
        "//frontends/nccl:libnccl-net-mprud.so",
        "//tests/system:harness",
        "//tools:libmprud-fi.so",
        "//tools:libmprud-verbs.so",
        "//tools:mprud",
        "//tools/adapters/verbs:dat.conf",
    ],
)

sh_test(
    name = "command_test",
    srcs = ["command_test.sh"],
    data = [":prefix"],
    tags = ["no-sanitizer"],
)

# It makes a sandbox of its own, as the probe did.
sh_test(
    name = "programs_test",
    srcs = ["programs_test.sh"],
    data = [
        "log-in",
        ":prefix",
        "//tests/system/libfabric:exercise.c",
    ],
    tags = [
        "exclusive",
        "no-sandbox",
        "no-sanitizer",
    ],
    target_compatible_with = NEEDS["mpi"] + NEEDS["verbs"],
)
