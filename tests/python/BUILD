load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "libgpu_array.so",
    testonly = True,
    srcs = ["gpu_array.cc"],
    copts = ["-O0"],
    linkshared = True,
    deps = ["//tests/support/cuda"],
)

# A library that is built with a sanitizer cannot be loaded into a plain Python.
sh_test(
    name = "python_test",
    srcs = ["python_test.sh"],
    data = glob(["*.py"]) + [
        ":libgpu_array.so",
        "//frontends/include:headers",
        "//frontends/python:for_pip",
        "//tests/system:harness",
        "//tools:libmprud.so",
    ],
    tags = ["no-sanitizer"],
)
