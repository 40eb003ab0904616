load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "side",
    srcs = [
        "side.c",
        "//tools:libmprud.so",
    ],
    deps = ["//frontends/include"],
)

sh_binary(
    name = "python",
    srcs = ["ratio.py"],
    data = [
        "side.py",
        ":side",
        "//frontends/python",
        "//tools:libmprud.so",
    ],
)
