load("//tools/bazel:cc.bzl", "cc_library")

genrule(
    name = "frame",
    srcs = [
        "charts.js",
        "page.css",
        "page.html",
        "page.js",
        "@chart_js",
    ],
    outs = ["frame.cc"],
    cmd = "$(location embed.sh) $(location page.html) $(SRCS) >$@",
    tools = ["embed.sh"],
)

cc_library(
    name = "page",
    srcs = [
        "fault_marks.cc",
        "fault_marks.h",
        "frame.cc",
        "frame.h",
        "link_loads.cc",
        "link_loads.h",
        "page.cc",
    ],
    hdrs = ["page.h"],
    visibility = ["//tools/sim:__pkg__"],
    deps = [
        "//:fmt",
        "//:json",
        "//core/base",
        "//core/text:quantity",
        "//sim/report",
        "//sim/run:outcome",
        "//sim/scenario",
    ],
)
