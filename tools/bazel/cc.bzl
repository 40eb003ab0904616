"""rules_cc's rules, with the C++ sources of each target compiled as one.

Most of the compiler's time goes to the system's headers, which it then reads once for a target,
and calls between the files of a target can be inlined. So two files of one target cannot declare
the same name, even in an unnamed namespace. Messages and debug information still name the real
files. With --config=apart each file is compiled alone, which is quicker after a small change.
"""

load("@rules_cc//cc:defs.bzl", _cc_library = "cc_library", _cc_test = "cc_test")

def _join_impl(ctx):
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [ctx.outputs.out],
        arguments = [ctx.outputs.out.path] + [source.path for source in ctx.files.srcs],
        command = """awk 'FNR == 1 { print "#line 1 \\"" FILENAME "\\"" } 1' "${@:2}" >"$1" """,
        mnemonic = "JoinSources",
    )

_join = rule(
    implementation = _join_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc"]), "out": attr.output()},
)

def _joined(name, srcs):
    sources = [source for source in srcs if source.endswith(".cc")]
    if len(sources) < 2:
        return srcs
    joined = name + ".joined.cc"
    _join(name = name + ".join", srcs = sources, out = joined, visibility = ["//visibility:private"])
    return [source for source in srcs if source not in sources] + select({
        "//tools/bazel:apart": sources,
        "//conditions:default": [joined],
    })

def cc_library(name, srcs = [], **kwargs):
    _cc_library(name = name, srcs = _joined(name, srcs), **kwargs)

def core_library(name, core_deps = [], deps = [], copts = [], **kwargs):
    """A part of the core twice: NAME for programs, and `checked` with its assertions on.

    Tests and the simulator link the second. `core_deps` names the packages of other such parts.
    Only an optimized build turns assertions off, so in any other the two are one.
    """
    cc_library(name = name, deps = deps + core_deps, copts = copts, **kwargs)
    checked_deps = [package + ":checked" for package in core_deps]
    cc_library(name = "asserting", deps = deps + checked_deps, copts = copts + ["-UNDEBUG"], **kwargs)
    native.alias(
        name = "checked",
        actual = select({"//tools/bazel:optimized": "asserting", "//conditions:default": name}),
        visibility = kwargs.get("visibility"),
    )

def cc_test(name, srcs = [], copts = [], **kwargs):
    # Optimizing GoogleTest's assertions takes longer than running them.
    _cc_test(name = name, srcs = _joined(name, srcs), copts = ["-O0", "-UNDEBUG"] + copts, **kwargs)
