# The file that makes uDAPL use libmprud-verbs.so.

exports_files(
    ["dat.conf"],
    visibility = ["//:tools_and_tests"],
)
