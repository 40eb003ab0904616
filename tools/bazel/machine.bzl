"""@machine: what this machine can run, so that Bazel shows the other tests as SKIPPED.

A test says `target_compatible_with = NEEDS["guest"]`. The machine is probed when Bazel's server
starts, and again by `bazel sync --only=machine`.
"""

_BUILD = """
package(default_visibility = ["//visibility:public"])

filegroup(name = "guest_files", srcs = glob(["guest/**"]))
"""

_CONSTRAINT = """
constraint_setting(name = "{need}")

constraint_value(name = "{name}", constraint_setting = ":{need}")
"""

def _machine_impl(ctx):
    probe = ctx.path(ctx.attr._probe)
    probed = ctx.execute([probe])
    if probed.return_code != 0:
        fail("%s failed: %s" % (probe, probed.stderr))

    build = _BUILD
    needs = {}
    for line in probed.stdout.splitlines():
        need, _, reason = line.partition(": ")
        needs[need] = []
        if reason != "ok":
            # No platform has it. Bazel prints its name when asked for such a test.
            name = "".join([c if c.isalnum() or c in "-," else "_" for c in reason.elems()])
            name = "%s_tests_skipped_because_%s" % (need, name)
            build += _CONSTRAINT.format(need = need, name = name)
            needs[need] = ["@%s//:%s" % (ctx.name, name)]
    if not needs["guest"]:
        ctx.symlink("%s/../../.cache/guest" % probe.dirname, "guest")
    ctx.file("BUILD", build)
    ctx.file("needs.bzl", "NEEDS = %r\n" % needs)

machine = repository_rule(
    implementation = _machine_impl,
    attrs = {"_probe": attr.label(default = "//tests/system:probe")},
    local = True,
)
