"""Lays out what is installed as one archive, from which a prefix or a Debian package is made."""

def _path_in_package(file):
    package = file.owner.package
    path = file.short_path
    if path.startswith("../"):
        path = path.split("/", 2)[2]
    return path[len(package) + 1:] if package else path

def _installed_tree_impl(ctx):
    arguments = ctx.actions.args().add(ctx.outputs.archive)
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            arguments.add(file).add(folder + "/" + _path_in_package(file))
    ctx.actions.run(
        executable = ctx.executable._stage,
        arguments = [arguments],
        inputs = ctx.files.files,
        outputs = [ctx.outputs.archive],
        use_default_shell_env = True,
    )

installed_tree = rule(
    implementation = _installed_tree_impl,
    attrs = {
        "archive": attr.output(mandatory = True),
        "files": attr.label_keyed_string_dict(allow_files = True),
        "_stage": attr.label(
            default = "//tools/package:stage",
            allow_single_file = True,
            executable = True,
            cfg = "exec",
        ),
    },
)
