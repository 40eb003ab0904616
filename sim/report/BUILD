load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "report",
    srcs = [
        "comparison.cc",
        "json.cc",
        "links.cc",
        "metrics.cc",
        "report.cc",
        "section.h",
        "summary.cc",
        "timeline.cc",
        "timeline.h",
        "wording.cc",
    ],
    hdrs = [
        "comparison.h",
        "json.h",
        "links.h",
        "metrics.h",
        "report.h",
        "search_report.h",
        "summary.h",
        "wording.h",
    ],
    visibility = [
        "//sim/page:__pkg__",
        "//sim/search:__pkg__",
        "//tests:__subpackages__",
        "//tools/sim:__pkg__",
    ],
    deps = [
        "//:fmt",
        "//:json",
        "//core/base",
        "//core/text",
        "//sim/check",
        "//sim/fabric",
        "//sim/run:outcome",
        "//sim/scenario",
    ],
)
