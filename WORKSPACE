workspace(name = "mprud")

load("//tools/bazel:machine.bzl", "machine")
load("//tools/bazel:system_repositories.bzl", "system_repositories")

system_repositories()

machine(name = "machine")
