load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = [":project"])

# The library, for other workspaces too: <mprud/mprud.h> and <mprud/mprud.hpp>.
cc_library(
    name = "mprud",
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/c",
        "//frontends/include",
    ],
)

# The same on a simulated network, for tests: <mprud/sim.h>. It links ns-3, which is GPL-2.0.
cc_library(
    name = "mprud_sim",
    visibility = ["//visibility:public"],
    deps = [
        "//frontends/include",
        "//sim/app",
    ],
)

exports_files(
    ["LICENSE"],
    visibility = ["//frontends/python:__pkg__"],
)

exports_files(
    ["docs/performance.md"],
    visibility = ["//tests/system:__pkg__"],
)

# The layers. A target is visible to its own layer and those above it at the most, and Bazel lets a
# file include only the headers of its dependencies. So to include upward is an error.
package_group(
    name = "project",
    includes = [":backends_and_above"],
    packages = ["//core/..."],
)

package_group(
    name = "backends_and_above",
    includes = [":frontends_and_above"],
    packages = ["//backends/..."],
)

package_group(
    name = "frontends_and_above",
    includes = [":sim_and_above"],
    packages = [
        "//docs/...",
        "//frontends/...",
    ],
)

package_group(
    name = "sim_and_above",
    includes = [":tools_and_tests"],
    packages = ["//sim/..."],
)

package_group(
    name = "tools_and_tests",
    packages = [
        "//",
        "//tests/...",
        "//tools/...",
    ],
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
        "//tests/system:__pkg__",
        "//tools/package:__pkg__",
    ],
)

# Libraries that come from system packages. Their headers are on the compiler's own search path.

cc_library(
    name = "asio",
    linkopts = ["-pthread"],
)

cc_library(name = "cli11")

cc_library(
    name = "crypto",
    linkopts = ["-lcrypto"] + select({
        "//backends/sealed:x86_64": ["-lIPSec_MB"],
        "//conditions:default": [],
    }),
)

cc_library(
    name = "fabric",
    linkopts = ["-lfabric"],
)

cc_library(
    name = "fmt",
    linkopts = ["-lfmt"],
)

cc_library(
    name = "gtest",
    testonly = True,
    linkopts = [
        "-lgtest_main",
        "-lgmock",
        "-lgtest",
        "-pthread",
    ],
)

cc_library(
    name = "ibverbs",
    linkopts = ["-libverbs"],
)

cc_library(name = "icl")

cc_library(name = "json")

# The C++ library comes first, because its `new` throws where mimalloc's would abort.
cc_library(
    name = "mimalloc",
    linkopts = [
        "-lstdc++",
        "-lmimalloc",
    ],
)

# ns-3 is GPL-2.0: only the simulated fabric may link it.
cc_library(
    name = "ns3",
    linkopts = [
        "-lns3-network",
        "-lns3-core",
    ],
    visibility = ["//sim/fabric:__pkg__"],
)

cc_library(name = "tokenizer")

cc_library(
    name = "sodium",
    linkopts = ["-lsodium"],
)

cc_library(
    name = "unistring",
    linkopts = ["-lunistring"],
)

cc_library(
    name = "xxhash",
    linkopts = ["-lxxhash"],
)

cc_library(
    name = "yaml",
    linkopts = ["-lyaml-cpp"],
)
