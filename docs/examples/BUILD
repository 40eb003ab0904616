load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//:project"])

cc_binary(
    name = "hello",
    srcs = ["hello.c"],
    deps = ["//:mprud"],
)

exports_files(glob([
    "*.c",
    "*.cc",
]))

filegroup(
    name = "sources",
    srcs = glob(
        ["*"],
        exclude = ["BUILD"],
    ),
)
