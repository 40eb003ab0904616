# A GPU's memory, through the CUDA driver. Nothing of CUDA is needed to build it.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "cuda",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//:backends_and_above"],
    deps = [
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/placement:copier",
        "//core/verbs",
    ],
)
