
config_setting(
    name = "apart",
    define_values = {"sources": "apart"},
    visibility = ["//visibility:public"],
)
