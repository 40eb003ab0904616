load("//tools/bazel:cc.bzl", "cc_library")

package(default_visibility = [
    "//sim:__subpackages__",
    "//tests:__subpackages__",
    "//tools/sim:__pkg__",
])

# Apart from the rest, so that a report depends on no part of the transport.
cc_library(
    name = "outcome",
    hdrs = ["outcome.h"],
    deps = [
        "//core/base",
        "//sim/check",
        "//sim/fabric",
        "//sim/measure",
    ],
)

cc_library(
    name = "file_transfer",
    srcs = ["file_transfer.cc"],
    hdrs = ["file_transfer.h"],
    deps = [
        "//:fmt",
        "//core/base",
        "//sim/check",
        "//sim/measure",
    ],
)

cc_library(
    name = "spin_guard",
    hdrs = ["spin_guard.h"],
    deps = ["//core/base"],
)

cc_library(
    name = "alarm",
    hdrs = ["alarm.h"],
    deps = [
        "//core/base",
        "//sim/fabric",
    ],
)

cc_library(
    name = "process_fault",
    hdrs = ["process_fault.h"],
    deps = [
        "//core/base",
        "//sim/fabric",
        "//sim/scenario",
    ],
)

cc_library(
    name = "configure",
    hdrs = ["configure.h"],
    deps = [
        "//core/transport:checked",
        "//sim/controllers",
        "//sim/nic",
        "//sim/scenario",
    ],
)

cc_library(
    name = "transport",
    hdrs = ["transport.h"],
    deps = [
        "//core/base",
        "//core/transport:checked",
        "//core/verbs",
        "//sim/nic",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "cast.cc",
        "cast.h",
        "communicator.h",
        "flow.cc",
        "flow.h",
        "flow_end.h",
        "host.cc",
        "host.h",
        "host_communicator.cc",
        "host_communicator.h",
        "job.cc",
        "job.h",
        "make_transport.cc",
        "make_transport.h",
        "memory_budget.cc",
        "memory_budget.h",
        "mprud_transport.h",
        "receiver.cc",
        "receiver.h",
        "run.cc",
        "run_clock.h",
        "sender.cc",
        "sender.h",
        "switch_communicator.cc",
        "switch_communicator.h",
        "triggers.h",
        "view_keeper.h",
        "wire_tap.cc",
        "wire_tap.h",
    ],
    hdrs = ["run.h"],
    deps = [
        ":alarm",
        ":configure",
        ":outcome",
        ":process_fault",
        ":spin_guard",
        ":transport",
        "//:fmt",
        "//core/base",
        "//core/transport:checked",
        "//core/wire",
        "//sim/baseline",
        "//sim/check",
        "//sim/collective",
        "//sim/fabric",
        "//sim/measure",
        "//sim/nic",
        "//sim/scenario",
    ],
)
