load("//tools/bazel:cc.bzl", "cc_library")

PUBLIC_HEADERS = [
    "byte_ranges.h",
    "clock.h",
    "config.h",
    "datagram.h",
    "fifo.h",
    "hollow.h",
    "network_side.h",
    "nic.h",
    "observer.h",
    "processor.h",
]

cc_library(
    name = "nic",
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
        "//tests:__subpackages__",
    ],
    deps = [
        "//:icl",
        "//backends/os",
        "//backends/sealed",
        "//core/base",
        "//core/placement:copier",
        "//core/verbs",
        "//core/wire",
    ],
)
