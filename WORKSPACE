workspace(name = "mprud")

load("//tools/bazel:system_repositories.bzl", "system_repositories")

system_repositories()
