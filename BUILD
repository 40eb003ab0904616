load("//tools/bazel:cc.bzl", "cc_library")

# The library, for other workspaces too: <mprud/mprud.h> and <mprud/mprud.hpp>.
cc_library(
    name = "mprud",
    visibility = ["//visibility:public"],
    deps = [
        "//backends/library",
        "//core/api",
    ],
)

# The same on a simulated network, for tests: <mprud/sim.h>. It links ns-3, which is GPL-2.0.
cc_library(
    name = "mprud_sim",
    visibility = ["//visibility:public"],
    deps = [
        "//core/api",
        "//sim/app",
    ],
)

exports_files(
    ["docs/performance.md"],
    visibility = ["//tests/system:__pkg__"],
)

# The widest visibility of whatever is not offered to other workspaces.
package_group(
    name = "project",
    packages = ["//..."],
)

filegroup(
    name = "manual",
    srcs = glob([
        "*.md",
        "docs/*.md",
        "docs/*.png",
    ]) + ["LICENSE"],
    visibility = [
        "//tests/api:__pkg__",
        "//tools/package:__pkg__",
    ],
)
