load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "mprud_test",
    size = "small",
    srcs = ["mprud_test.cc"],
    linkstatic = True,  # Or mprud's libraries would be compiled a second time.
    deps = [
        "//tools/bench:transfer",
        "//tools/host:channel",
        "//tools/host:copy",
        "//tools/host:files",
        "//tools/host:perf",
        "//tools/host:report",
        "//tools/host:session",
        "//tools/system:gtest",
    ],
)
