load("//tools/bazel:cc.bzl", "cc_library")

cc_library(
    name = "session",
    srcs = [
        "doorman.cc",
        "interrupt.cc",
        "session.cc",
        "session_meeting.cc",
    ],
    hdrs = [
        "doorman.h",
        "interrupt.h",
        "session.h",
        "session_meeting.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:fmt",
        "//backends/open",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
        "//core/text",
        "//core/text:quantity",
        "//frontends/include",
        "//tools/setup",
    ],
)

cc_library(
    name = "files",
    srcs = [
        "draft.cc",
        "input_file.cc",
        "output_file.cc",
        "permissions.cc",
        "threads.cc",
    ],
    hdrs = [
        "draft.h",
        "file_error.h",
        "input_file.h",
        "output_file.h",
        "permissions.h",
        "threads.h",
    ],
    linkopts = ["-pthread"],
    visibility = [
        "//tests:__subpackages__",
        "//tools/sim:__pkg__",
    ],
    deps = [
        "//:fmt",
        "//backends/os",
        "//backends/os:signals",
        "//core/base",
    ],
)

cc_library(
    name = "report",
    srcs = [
        "counters.cc",
        "figures.cc",
        "live_line.cc",
        "monitor.cc",
        "report.cc",
    ],
    hdrs = [
        "counters.h",
        "figures.h",
        "live_line.h",
        "monitor.h",
        "report.h",
    ],
    visibility = ["//tests/unit/mprud:__pkg__"],
    deps = [
        ":files",
        ":session",
        "//:fmt",
        "//:json",
        "//core/base",
        "//frontends/include",
        "//frontends/watch:explain",
        "//frontends/watch:exposition",
        "//tools/cli",
    ],
)

cc_library(
    name = "channel",
    srcs = [
        "channel.cc",
        "request.cc",
    ],
    hdrs = [
        "channel.h",
        "meet.h",
        "note.h",
        "options.h",
        "request.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":files",
        ":report",
        ":session",
        "//:fmt",
        "//:json",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//core/text:quantity",
        "//tools/setup",
    ],
)

cc_library(
    name = "copy",
    srcs = [
        "copy.cc",
        "copy_ends.cc",
        "copy_time.cc",
        "destination.cc",
        "key.cc",
        "marks.cc",
    ] + glob(["folder/*.cc"]),
    hdrs = [
        "blocks.h",
        "checksum.h",
        "copy.h",
        "copy_ends.h",
        "copy_time.h",
        "destination.h",
        "key.h",
        "marks.h",
    ] + glob(["folder/*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":channel",
        ":files",
        ":report",
        ":session",
        "//:fmt",
        "//:xxhash",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//core/text:encoding",
        "//tools/cli",
        "//tools/setup",
    ],
)

cc_library(
    name = "perf",
    srcs = [
        "perf.cc",
        "perf_memory.cc",
        "perf_round.cc",
        "perf_side.cc",
        "perf_table.cc",
        "perf_traffic.cc",
    ],
    hdrs = [
        "perf.h",
        "perf_memory.h",
        "perf_round.h",
        "perf_side.h",
        "perf_table.h",
        "perf_traffic.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":channel",
        ":report",
        ":session",
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/text:placement_names",
        "//sim/measure",
    ],
)

cc_library(
    name = "run",
    srcs = glob(["run*.cc"]),
    hdrs = glob(["run*.h"]),
    deps = [
        "//:fmt",
        "//backends/os",
        "//core/base",
        "//core/text",
        "//frontends/c:environment",
        "//tools/cli",
    ],
)

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":channel",
        ":session",
        "//:fmt",
        "//core/base",
        "//core/text",
        "//core/text:placement_names",
        "//core/text:quantity",
        "//frontends/c:environment",
    ],
)

cc_library(
    name = "main",
    srcs = [
        "command.cc",
        "main.cc",
    ],
    hdrs = ["command.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":channel",
        ":copy",
        ":doctor",
        ":files",
        ":flags",
        ":perf",
        ":report",
        ":run",
        ":session",
        "//:cli11",
        "//:fmt",
        "//core/base",
        "//core/text",
        "//frontends/c:environment",
        "//frontends/watch:metrics",
        "//frontends/watch:recorder",
        "//tools/cli",
    ],
    alwayslink = True,
)

cc_library(
    name = "doctor",
    srcs = [
        "doctor.cc",
        "doctor_checks.cc",
        "doctor_library.cc",
        "doctor_rates.cc",
    ],
    hdrs = [
        "doctor.h",
        "doctor_checks.h",
        "doctor_library.h",
        "doctor_rates.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":session",
        "//:fmt",
        "//:json",
        "//backends/open",
        "//backends/os",
        "//core/text",
        "//frontends/c:address",
        "//frontends/c:environment",
        "//frontends/watch:explain",
        "//tools/cli",
        "//tools/setup",
    ],
)
