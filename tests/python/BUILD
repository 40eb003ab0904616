# A library that is built with a sanitizer cannot be loaded into a plain Python.
sh_test(
    name = "python_test",
    srcs = ["python_test.sh"],
    data = glob(["*.py"]) + [
        "//frontends/include:headers",
        "//frontends/python:for_pip",
        "//tests/system:harness",
        "//tools:libmprud.so",
    ],
    tags = ["no-sanitizer"],
)
