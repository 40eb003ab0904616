# What people see of a running endpoint. The library, the simulator and `mprud` share it.

load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = ["//:frontends_and_above"])

cc_library(
    name = "explain",
    srcs = ["explain.cc"],
    hdrs = ["explain.h"],
    deps = [
        "//:fmt",
        "//core/base",
    ],
)

cc_library(
    name = "recorder",
    srcs = [
        "log.cc",
        "recorder.cc",
        "timeline.cc",
        "trace_file.cc",
    ],
    hdrs = [
        "log.h",
        "per_process.h",
        "recorder.h",
        "timeline.h",
        "trace_file.h",
    ],
    deps = [
        ":explain",
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//core/transport:surface",
    ],
)

cc_library(
    name = "exposition",
    srcs = ["exposition.cc"],
    hdrs = ["exposition.h"],
)

cc_library(
    name = "metrics",
    srcs = ["metrics_server.cc"],
    hdrs = ["metrics_server.h"],
    # A scrape comes every few seconds, and the HTTP parser is slow to optimize.
    copts = ["-O0"],
    linkopts = ["-pthread"],
    deps = [
        ":exposition",
        ":recorder",
        "//:fmt",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
        "//core/text",
    ],
)
