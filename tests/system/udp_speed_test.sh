#!/usr/bin/env bash
# Four UDP paths of 100 Mb/s: two lose 1%, and a third is cut silently in mid-transfer. A copy of
# 150 MB must average 250 Mb/s, in the best of three tries.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

copy_through_faults() {
  rm -f "$WORK/output"
  four_paths "$1"
  shape 100mbit
  lose 0 1
  lose 1 1
  B_FLAGS+=(--sync off) # The disk is not what is timed.
  start_copy
  await_data 10000000 2
  black_hole 2
  await_data 10000000 3
  finish_copy
  expect sender '.paths[2] | .failures > 0 and (.up | not)'
  expect sender '.paths[0].datagrams_lost > 0 and .paths[1].datagrams_lost > 0'
  expect receiver '.metrics.bytes_delivered == 150e6'
}

# A busy machine can make the cut late or the copy slow. Any other failure ends the case at once.
shaped_lossy_and_cut() {
  local tries
  for ((tries = 0; tries < 3; ++tries)); do
    copy_through_faults "$1"
    if holds sender '.paths[2].bytes_sent < 25e6' &&
      holds receiver '.metrics.goodput_gbps >= 0.25'; then return; fi
  done
  fail "no try had both an early cut and 250 Mb/s"
}

make_input 150000000
run_case shaped_lossy_and_cut 1500
finish
