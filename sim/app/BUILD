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
    visibility = ["//:sim_and_above"],
    deps = [
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//core/text:quantity",
        "//frontends/c:portable",
        "//frontends/include",
        "//sim/fabric",
        "//sim/nic",
        "//sim/run:alarm",
        "//sim/run:configure",
        "//sim/run:process_fault",
        "//sim/scenario",
        "//sim/scenario:reader",
    ],
    alwayslink = True,
)

exports_files(
    [
        "mprud/sim.h",
        "sim.lds",
    ],
    visibility = ["//:sim_and_above"],
)
