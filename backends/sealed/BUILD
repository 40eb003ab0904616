load("//tools/bazel:cc.bzl", "cc_library")

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "sealed",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:backends_and_above"],
    deps = [
        "//:crypto",
        "//backends/udp:numbers",
        "//core/base",
        "//core/verbs",
        "//core/wire",
    ],
)
