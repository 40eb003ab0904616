# Libraries that come from system packages. Their headers are on the compiler's own search path.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//backends:__subpackages__",
    "//sim:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "asio",
    linkopts = ["-pthread"],
)

cc_library(name = "cli11")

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

cc_library(name = "json")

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
    name = "xxhash",
    linkopts = ["-lxxhash"],
)

cc_library(
    name = "yaml",
    linkopts = ["-lyaml-cpp"],
)
