load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//:project"])

cc_binary(
    name = "epoll_store",
    srcs = ["epoll_store.c"],
    deps = ["//:mprud"],
)

cc_binary(
    name = "hello",
    srcs = ["hello.c"],
    deps = ["//:mprud"],
)

cc_binary(
    name = "key_value",
    srcs = ["key_value.cc"],
    deps = ["//:mprud"],
)

cc_binary(
    name = "read_file",
    srcs = ["read_file.cc"],
    deps = ["//:mprud"],
)

exports_files(
    glob([
        "*.c",
        "*.cc",
        "*.py",
    ]),
    visibility = ["//:project"],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*"],
        exclude = ["BUILD"],
    ),
)

# They are installed beside the manual too, whose links lead to them.
filegroup(
    name = "in_manual",
    srcs = [":sources"],
)
