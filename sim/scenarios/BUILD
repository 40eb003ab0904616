load(":defs.bzl", "mprud_scenario_test")

exports_files(
    glob(["*.yaml"]),
    visibility = ["//:sim_and_above"],
)

filegroup(
    name = "scenarios",
    srcs = glob([
        "**/*.txt",
        "**/*.yaml",
    ]),
    visibility = [
        "//tests:__subpackages__",
        "//tools/package:__pkg__",
    ],
)

# Each scenario here must hold with both placements, whichever one its file names.
[
    mprud_scenario_test(
        name = "%s_%s_test" % (file[:-len(".yaml")], placement),
        scenario = file,
        set = ["transport.placement=" + placement],
    )
    for file in glob(["*.yaml"])
    for placement in [
        "auto",
        "reverse",
    ]
]

# Those in folders, such as regressions/, run as written: a bug may need its own placement.
# Those in cluster/, congestion/ and speed/ move hundreds of megabytes.
[
    mprud_scenario_test(
        name = "%s_test" % file[:-len(".yaml")],
        data = glob(["*/*.txt"]),
        scenario = file,
        tags = ["no-sanitizer"] if file.startswith(("cluster/", "congestion/", "speed/")) else [],
    )
    for file in glob(
        ["*/**/*.yaml"],
        allow_empty = True,
    )
]

# The harshest scenario, on more than its own seed.
mprud_scenario_test(
    name = "odd-sizes_seeds_test",
    scenario = "odd-sizes.yaml",
    seeds = [
        2,
        18446744073709551615,
    ],
)
