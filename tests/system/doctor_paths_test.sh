#!/usr/bin/env bash
# `mprud doctor` on faulty paths, over UDP between two network namespaces.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

# examine STATUS: both sides must end with it.
examine() {
  local server client status
  launch b server doctor --listen "${B_FLAGS[@]}"
  server=$!
  launch a client doctor "$SERVER" "${A_FLAGS[@]}"
  client=$!
  for side in "$client" "$server"; do
    status=0
    wait "$side" || status=$?
    ((status == $1)) || fail "a side ended with status $status, not $1"
  done
}

each_fault_is_found_on_its_own_path() {
  four_paths 4200
  black_hole 1
  lose 2 20
  mistreat 3 "ip length > 1400 drop"
  examine 1
  for side in client server; do
    expect "$side" '[.paths[].largest_size] | .[0] == 4156 and .[1] == 0 and .[3] == 1356'
    expect "$side" '[.paths[].loss_percent] | .[0] < 10 and .[1] == 100 and .[2] > 10'
    expect "$side" '.metrics | .paths_alive == 3 and .mtu == 1356 and .problems == 3'
  done
}

a_dead_pair_that_nobody_named_is_only_a_warning() {
  four_paths 1500 6
  A_FLAGS=()
  B_FLAGS=()
  black_hole 2
  examine 0
  expect client '.metrics | .paths == 4 and .paths_alive == 3 and .mtu == 1436'
}

a_firewall_is_named_on_both_sides() {
  local n
  four_paths 1500
  for n in 0 1 2 3; do black_hole "$n"; done
  examine 1
  for side in client server; do
    expect "$side" '.metrics.paths_alive == 0 and (.findings[-1].advice | contains("firewall"))'
  done
}

run_case each_fault_is_found_on_its_own_path
run_case a_dead_pair_that_nobody_named_is_only_a_warning
run_case a_firewall_is_named_on_both_sides
finish
