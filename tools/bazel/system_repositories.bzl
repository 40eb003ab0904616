"""The repositories that Bazel needs, made from system packages with no download."""

def _require(ctx, path, package):
    if not ctx.path(path).exists:
        fail("%s is missing: install the package %s, or run tools/quickstart build" %
             (path, package))

def _copy_impl(ctx):
    _require(ctx, ctx.attr.path, ctx.attr.package)
    copied = ctx.execute(["cp", "-RL", ctx.attr.path + "/.", "."])
    if copied.return_code != 0:
        fail("cannot copy %s: %s" % (ctx.attr.path, copied.stderr))
    ctx.file("WORKSPACE", "workspace(name = \"%s\")\n" % ctx.name)

    # Bazel 4 lacks use_cpp_toolchain(), so its value is written out.
    for name in ctx.attr.inline_toolchain_in:
        text = ctx.read(name)
        text = text.replace(", \"use_cpp_toolchain\"", "")
        text = text.replace("use_cpp_toolchain()", "[\"@bazel_tools//tools/cpp:toolchain_type\"]")
        ctx.file(name, text)

_copy = repository_rule(
    implementation = _copy_impl,
    attrs = {
        "inline_toolchain_in": attr.string_list(),
        "package": attr.string(mandatory = True),
        "path": attr.string(mandatory = True),
    },
    local = True,
)

def _chart_js_impl(ctx):
    script = "/usr/share/javascript/chart.js/chart.min.js"
    _require(ctx, script, "libjs-chart.js")
    ctx.symlink(script, "files/chart.min.js")

    # Some systems leave documentation out. The script itself opens with a short notice.
    licence = ctx.path("/usr/share/doc/libjs-chart.js/copyright")
    if licence.exists:
        ctx.symlink(licence, "files/copyright")
    ctx.file("BUILD", """
filegroup(name = "chart_js", srcs = glob(["files/*"]), visibility = ["//visibility:public"])
""")

_chart_js = repository_rule(implementation = _chart_js_impl, local = True)

def _no_coverage_tools_impl(ctx):
    ctx.file("BUILD", "\n".join([
        "filegroup(name = \"%s\", visibility = [\"//visibility:public\"])" % name
        for name in ["coverage_report_generator", "lcov_merger"]
    ]))

# Every test rule names these tools, which Bazel would otherwise download.
_no_coverage_tools = repository_rule(implementation = _no_coverage_tools_impl)

def _native_python_impl(ctx):
    ctx.file("python/BUILD", "")
    ctx.file("python/defs.bzl", "\n".join([
        "def %s(**attributes):\n    native.%s(**attributes)\n" % (rule, rule)
        for rule in ["py_binary", "py_library", "py_test"]
    ]))

# The built-in tools of Bazel 7 load these rules, and nothing here uses them.
_native_python = repository_rule(implementation = _native_python_impl)

def _unless_declared(rule, name, **attributes):
    if not native.existing_rule(name):
        rule(name = name, **attributes)

def system_repositories():
    """Declares Chart.js, rules_cc and the repositories that Bazel's built-in tools load.

    Those that the calling workspace has already declared are left as they are.
    """
    _unless_declared(_chart_js, "chart_js")
    _unless_declared(
        _copy,
        name = "rules_cc",
        package = "bazel-rules-cc",
        path = "/usr/share/bazel/rules/cc",
        inline_toolchain_in = [
            "cc/private/rules_impl/cc_flags_supplier.bzl",
            "cc/private/rules_impl/compiler_flag.bzl",
        ],
    )
    for name, package, path in [
        ("rules_java", "bazel-rules-java", "/usr/share/bazel/rules/java"),
        ("bazel_skylib", "bazel-skylib", "/usr/share/bazel/tools/skylib"),
    ]:
        _unless_declared(_copy, name, package = package, path = path)
    _unless_declared(_no_coverage_tools, "remote_coverage_tools")
    _unless_declared(_native_python, "rules_python")
