# Applications on the simulated fabric: <mprud/sim.h>, and the library's platform there.

load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "app",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    hdrs = ["mprud/sim.h"],
    includes = ["."],
    linkstatic = True,
    visibility = ["//:project"],
    deps = [
        "//backends/library:portable",
        "//core/api",
        "//core/base",
        "//sim/fabric",
        "//sim/nic",
        "//sim/run:alarm",
        "//sim/run:configure",
        "//sim/run:process_fault",
        "//sim/scenario",
        "//sim/scenario:reader",
        "//tools/system:fmt",
        "//tools/text",
        "//tools/text:quantity",
    ],
    alwayslink = True,
)

exports_files(
    [
        "mprud/sim.h",
        "sim.lds",
    ],
    visibility = ["//:project"],
)
