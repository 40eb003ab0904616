load("//tools/bazel:cc.bzl", "cc_test")

cc_test(
    name = "mprud_test",
    size = "small",
    srcs = [
        "folder_test.cc",
        "mprud_test.cc",
    ],
    linkstatic = True,  # Or mprud's libraries would be compiled a second time.
    deps = [
        "//:gtest",
        "//backends/os",
        "//frontends/watch:explain",
        "//tools/program:channel",
        "//tools/program:copy",
        "//tools/program:files",
        "//tools/program:perf",
        "//tools/program:report",
        "//tools/program:session",
        "//tools/setup",
    ],
)
