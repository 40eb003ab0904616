load("@machine//:needs.bzl", "NEEDS")
load("//tools/bazel:cc.bzl", "cc_test")

# On the simulated NIC, the in-memory device, and UDP over IPv4.
cc_test(
    name = "contract_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkstatic = True,
    deps = [
        "//backends/os",
        "//backends/ibverbs",
        "//backends/memory",
        "//backends/udp",
        "//core/base",
        "//core/transport",
        "//core/verbs",
        "//sim/nic",
        "//tests/support",
        "//:gtest",
    ],
)

sh_test(
    name = "udp_ipv6_test",
    srcs = ["on_device.sh"],
    args = ["Udp6"],
    data = [":contract_test"],
    target_compatible_with = NEEDS["ipv6"],
)

# One processor keeps veth from reordering.
sh_test(
    name = "soft_roce_test",
    srcs = ["on_device.sh"],
    args = [
        "SoftRoce",
        "tests/system/guest/run",
        "taskset",
        "1",
    ],
    data = [
        ":contract_test",
        "//tests/system/guest",
    ],
    tags = ["no-sanitizer"],
    target_compatible_with = NEEDS["guest"],
)
