load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = [
    "//sim:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "scenario",
    srcs = [
        "job.cc",
        "shapes.cc",
        "terms.cc",
        "topology.cc",
        "traffic.cc",
        "triggers.cc",
    ],
    hdrs = [
        "bounds.h",
        "graph.h",
        "job.h",
        "metric_names.h",
        "names.h",
        "ops.h",
        "scenario.h",
        "terms.h",
        "topology.h",
        "traffic.h",
        "triggers.h",
    ],
    deps = [
        "//core/base",
        "//core/placement:modes",
        "//core/text:placement_names",
        "//core/wire",
    ],
)

# YAML with origins, overrides and typed fields.
cc_library(
    name = "document",
    srcs = [
        "data_file.cc",
        "diagnostics.cc",
        "document.cc",
        "field.cc",
        "override.cc",
        "syntax_error.cc",
        "syntax_error.h",
        "table.cc",
    ],
    hdrs = [
        "data_file.h",
        "diagnostics.h",
        "document.h",
        "field.h",
        "override.h",
        "table.h",
    ],
    visibility = ["//sim/sweep:__pkg__"],
    deps = [
        "//:fmt",
        "//:tokenizer",
        "//:yaml",
        "//core/base",
        "//core/text",
        "//core/text:encoding",
        "//core/text:quantity",
    ],
)

cc_library(
    name = "reader",
    srcs = [
        "formats.h",
        "host_numbers.cc",
        "host_numbers.h",
        "node_advice.cc",
        "node_advice.h",
        "read_expectations.cc",
        "read_fabric.cc",
        "read_faults.cc",
        "read_flow_rows.cc",
        "read_graph.cc",
        "read_hosts.cc",
        "read_jobs.cc",
        "read_jobs.h",
        "read_matrix.cc",
        "read_shape.cc",
        "read_tiers.cc",
        "read_training.cc",
        "read_transport.cc",
        "read_workload.cc",
        "reader.cc",
        "sections.h",
    ],
    hdrs = ["reader.h"],
    deps = [
        ":document",
        ":scenario",
        "//:fmt",
        "//core/base",
        "//core/text",
        "//core/text:quantity",
        "//core/verbs",
        "//core/wire",
        "//sim/controllers",
    ],
)

cc_library(
    name = "writer",
    srcs = [
        "format_writers.cc",
        "format_writers.h",
        "writer.cc",
    ],
    hdrs = ["writer.h"],
    deps = [
        ":scenario",
        "//:fmt",
        "//core/text:quantity",
    ],
)
