load("//tools/bazel:cc.bzl", "cc_library")

[
    genrule(
        name = page + "_frame",
        srcs = [
            "charts.js",
            "elements.js",
            "page.css",
            page + ".html",
            page + ".js",
            "@chart_js",
        ],
        outs = [page + "_frame.cc"],
        cmd = "$(location embed.sh) %s $(location %s.html) $(SRCS) >$@" % (frame, page),
        tools = ["embed.sh"],
    )
    for page, frame in [
        ("page", "kRunFrame"),
        ("sweep", "kSweepFrame"),
    ]
]

cc_library(
    name = "page",
    srcs = [
        "fault_marks.cc",
        "fault_marks.h",
        "frame.h",
        "link_loads.cc",
        "link_loads.h",
        "page.cc",
        "page_frame.cc",
        "sweep_frame.cc",
        "sweep_page.cc",
    ],
    hdrs = ["page.h"],
    visibility = ["//tools/sim:__pkg__"],
    deps = [
        "//:fmt",
        "//:json",
        "//core/base",
        "//core/text",
        "//core/text:quantity",
        "//sim/report",
        "//sim/run:outcome",
        "//sim/scenario",
    ],
)
