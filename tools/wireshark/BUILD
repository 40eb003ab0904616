exports_files(
    ["mprud.lua"],
    visibility = ["//:tools_and_tests"],
)
