
config_setting(
    name = "apart",
    define_values = {"sources": "apart"},
    visibility = ["//visibility:public"],
)

config_setting(
    name = "optimized",
    values = {"compilation_mode": "opt"},
    visibility = ["//visibility:public"],
)
