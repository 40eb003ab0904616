load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "mprud-sim",
    visibility = ["//visibility:public"],
    deps = ["//tools/sim:main"],
)
