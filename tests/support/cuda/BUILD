load("//tools/bazel:cc.bzl", "cc_library")

# A test that links this finds it as the CUDA driver.
cc_library(
    name = "cuda",
    testonly = True,
    srcs = [":libcuda.so.1"],
    hdrs = ["mock.h"],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "libcuda.so.1",
    testonly = True,
    srcs = [
        "mock.cc",
        "mock.h",
    ],
    copts = ["-O0"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
)
