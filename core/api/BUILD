load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "api",
    hdrs = glob(["mprud/*"]),
    includes = ["."],
    visibility = ["//:project"],
)
