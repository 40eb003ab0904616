load("//tools/bazel:cc.bzl", "cc_library")

PUBLIC_HEADERS = [
    "fabric.h",
    "figures.h",
    "reducer.h",
]

cc_library(
    name = "fabric",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PUBLIC_HEADERS,
    ),
    hdrs = PUBLIC_HEADERS,
    visibility = [
        "//sim:__subpackages__",
        "//tests/unit/fabric:__pkg__",
    ],
    deps = [
        "//:ns3",
        "//core/base",
        "//core/verbs",
        "//core/wire",
        "//sim/nic",
        "//sim/scenario",
    ],
)
