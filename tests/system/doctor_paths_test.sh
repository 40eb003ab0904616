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

a_slow_path_is_measured_and_named() {
  four_paths 1500
  on a tc qdisc add dev a2 root tbf rate 20mbit burst 16kb limit 256kb
  examine 0
  expect client '.paths[2] | .out_gbps > 0.005 and .out_gbps < 0.03 and .in_gbps > 0'
  expect server '.paths[2].in_gbps < 0.03'
  for side in client server; do
    expect "$side" '[.findings[] | select(.fact | contains("much slower")) | .subject] |
      index("path 2") != null'
  done
}

# A ping takes 12 ms to leave.
a_far_path_is_named() {
  four_paths 1500
  on a tc qdisc add dev a1 root tbf rate 1mbit burst 1600 limit 64kb
  examine 0
  expect client '.findings[] | select(.subject == "path 1") | .fact | contains("much farther")'
}

the_librarys_own_choice_is_tried() {
  local library='[.findings[] | select(.subject == "library")] | last'
  four_paths 1500
  examine 0
  expect client "$library"' | (.fact | contains("uses 1 of the 4")) and
    (.advice | contains("MPRUD_ADDRESS=10.77.0.1,10.77.1.1,"))'
  # A firewall that is open for the port of `mprud` alone.
  on b nft "table inet wall { chain arriving {
    type filter hook prerouting priority 0; udp dport != 18515 drop; }; }"
  examine 0
  for side in client server; do expect "$side" "$library"' | .fact | contains("cannot connect")'; done
}

run_case a_slow_path_is_measured_and_named
run_case a_far_path_is_named
run_case the_librarys_own_choice_is_tried
run_case each_fault_is_found_on_its_own_path
run_case a_dead_pair_that_nobody_named_is_only_a_warning
run_case a_firewall_is_named_on_both_sides
finish
