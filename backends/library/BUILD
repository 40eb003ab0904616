# The C API of core/api, on the core.

load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:project"])

SEAM = [
    "errors.h",
    "platform.h",
]

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    linkstatic = True,
    deps = [
        "//backends/host",
        "//backends/udp:numbers",
        "//core/base",
        "//core/wire",
        "//tools/system:fmt",
        "//tools/text",
    ],
)

# All but OpenPlatform(), which whoever links this must define.
cc_library(
    name = "portable",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = SEAM + [
            "address.cc",
            "address.h",
            "host_platform.cc",
        ],
    ),
    hdrs = SEAM,
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = [
        ":address",
        "//backends/host",
        "//backends/host:signals",
        "//backends/udp:numbers",
        "//core/api",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//core/wire",
        "//tools/cli:version",
        "//tools/system:fmt",
        "//tools/text",
    ],
    alwayslink = True,
)

cc_library(
    name = "library",
    srcs = ["host_platform.cc"],
    linkstatic = True,
    deps = [
        ":portable",
        "//backends/host",
        "//backends/open",
        "//backends/open:environment",
        "//backends/setup:pools",
        "//backends/udp",
        "//core/api",
        "//core/wire",
        "//tools/system:fmt",
    ],
    alwayslink = True,
)

exports_files(
    ["mprud.lds"],
    visibility = ["//tools:__pkg__"],
)
