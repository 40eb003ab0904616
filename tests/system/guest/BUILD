filegroup(
    name = "guest",
    testonly = True,
    srcs = [
        "init",
        "network.sh",
        "run",
        "@machine//:guest_files",
    ],
    visibility = ["//tests:__subpackages__"],
)
