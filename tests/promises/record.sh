#!/usr/bin/env bash
# Freezes this build's headers and JSON keys in the folder of its version, which must hold the programs
# and scenarios already:
#
#   bazel run //tests/promises:record
set -euo pipefail
source tests/system/cases.sh
source tests/promises/lists.sh

version=$(tools/mprud --version)
release=$BUILD_WORKSPACE_DIRECTORY/tests/promises/${version#* }
[[ -d $release/scenarios ]] || fail "there is no $release; copy the last release's folder there"
WORK=$(mktemp -d)
trap 'rm -r "$WORK"' EXIT

install -m 644 frontends/include/mprud/mprud.h sim/app/mprud/sim.h "$release/mprud"
list_json "$release" >"$release/json.txt"
