load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "mprud",
    visibility = ["//visibility:public"],
    deps = ["//tools/host:main"],
)

cc_binary(
    name = "mprud-sim",
    visibility = ["//visibility:public"],
    deps = ["//tools/sim:main"],
)

cc_binary(
    name = "mprud-bench",
    visibility = ["//visibility:public"],
    deps = ["//tools/bench:main"],
)
