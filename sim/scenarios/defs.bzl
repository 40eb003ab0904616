"""Puts a scenario file under `bazel test`, in this workspace or in another."""

def _shell_quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _scenario_test_impl(ctx):
    command = ["./" + ctx.executable._simulator.short_path, "run", ctx.file.scenario.short_path]
    for assignment in ctx.attr.set:
        command += ["--set", assignment]
    runs = [command + ["--seed", seed] for seed in ctx.attr.seeds] or [command]

    # The trace shows which run failed, and "$@" lets --test_arg through.
    lines = ["#!/bin/sh", "set -ex"]
    lines += [" ".join([_shell_quote(word) for word in run] + ["\"$@\""]) for run in runs]
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "\n".join(lines) + "\n", is_executable = True)

    runfiles = ctx.runfiles(files = [ctx.file.scenario] + ctx.files.data)
    return [DefaultInfo(
        executable = script,
        runfiles = runfiles.merge(ctx.attr._simulator[DefaultInfo].default_runfiles),
    )]

_scenario_test = rule(
    implementation = _scenario_test_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "scenario": attr.label(allow_single_file = True, mandatory = True),
        "seeds": attr.string_list(),
        "set": attr.string_list(),
        "_simulator": attr.label(
            default = Label("//tools:mprud-sim"),
            executable = True,
            cfg = "target",
        ),
    },
    test = True,
)

def mprud_scenario_test(name, scenario, set = [], seed = None, seeds = [], **kwargs):
    """A test that passes when `mprud-sim run` passes the scenario on every seed.

    Args:
      name: The test's name.
      scenario: The label of the YAML file.
      set: KEY=VALUE overrides, as `--set` takes them.
      seed: A seed to run with, in place of the file's own.
      seeds: Several, run in turn.
      **kwargs: What every test takes, such as `size`, `tags` and `data`.
    """
    _scenario_test(
        name = name,
        scenario = scenario,
        set = set,
        seeds = [str(each) for each in ([] if seed == None else [seed]) + list(seeds)],
        **kwargs
    )
