load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "wire",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/open:__pkg__",
        "//backends/setup:__pkg__",
        "//core:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/verbs",
    ],
)
