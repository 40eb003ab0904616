# The library: the C API of frontends/include, on the core.

load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:frontends_and_above"])

SEAM = [
    "errors.h",
    "platform.h",
]

cc_library(
    name = "address",
    srcs = glob(["*address.cc"]),
    hdrs = glob(["*address.h"]),
    linkstatic = True,
    deps = [
        "//:fmt",
        "//backends/os",
        "//backends/udp:numbers",
        "//core/base",
        "//core/text",
        "//core/wire",
    ],
)

cc_library(
    name = "courtesy",
    hdrs = ["courtesy.h"],
    deps = ["//core/base"],
)

# All but the functions of platform.h, which whoever links this must define.
cc_library(
    name = "portable",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = SEAM + [
            "*address.*",
            "courtesy.h",
            "environment.*",
            "host_platform.cc",
            "huge_heap.h",
            "key.*",
            "pools.*",
            "values.*",
        ],
    ),
    hdrs = SEAM,
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = [
        ":address",
        ":courtesy",
        ":environment",
        "//:fmt",
        "//backends/os",
        "//backends/os:signals",
        "//backends/udp:numbers",
        "//core/base",
        "//core/text",
        "//core/transport:surface",
        "//core/verbs",
        "//core/wire",
        "//frontends/include",
        "//frontends/watch:explain",
        "//frontends/watch:exposition",
        "//frontends/watch:metrics",
        "//frontends/watch:recorder",
    ],
    alwayslink = True,
)

cc_library(
    name = "c",
    srcs = [
        "host_platform.cc",
        "huge_heap.h",
    ],
    linkstatic = True,
    deps = [
        ":portable",
        "//:fmt",
        "//backends/cuda",
        "//backends/open",
        "//backends/os",
        "//backends/sealed",
        "//backends/udp",
        "//core/text",
        "//core/transport",
        "//core/wire",
        "//frontends/c:environment",
        "//frontends/c:pools",
        "//frontends/include",
    ],
    alwayslink = True,
)

cc_library(
    name = "environment",
    srcs = [
        "environment.cc",
        "key.cc",
        "values.cc",
    ],
    hdrs = [
        "environment.h",
        "key.h",
        "values.h",
    ],
    deps = [
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//core/text:encoding",
        "//core/text:placement_names",
        "//core/text:quantity",
        "//core/verbs",
        "//core/wire",
    ],
)

cc_library(
    name = "pools",
    srcs = ["pools.cc"],
    hdrs = ["pools.h"],
    deps = [
        "//backends/os",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//core/wire",
    ],
)

exports_files(
    ["mprud.lds"],
    visibility = ["//tools:__pkg__"],
)
