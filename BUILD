# Nothing here is offered to other workspaces: this group is the widest visibility in use.
package_group(
    name = "project",
    packages = ["//..."],
)
