#!/usr/bin/env bash
# Debian's ib_write_bw on Soft-RoCE, through the failure of a link: on plain RC, and on MPRUD.
set -uo pipefail
[[ ${1-} == in-guest ]] || GUEST_SECONDS=280 exec tests/system/guest/run "$0" in-guest
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/verbs/programs.sh

SERVER=127.0.0.1
A_DEVICE=rxe_a
B_DEVICE=rxe_b

enter() { ENTER=(); }

mprud_finishes() {
  write_through ip link set a0 down
  expect client '.address | startswith("rdma://")'
}

# Soft-RoCE's RC mostly ends with an error. Now and then it hangs for good instead, as it does on any
# silent failure.
plain_rc_dies() {
  local bandwidth=(ib_write_bw -F -n 100000 -x 1)
  PRELOAD=
  tc qdisc replace dev a1 root pfifo
  start_server "${bandwidth[@]}" -d rxe_b1
  start_client "${bandwidth[@]}" -d rxe_a1 "$SERVER"
  await_data 1000000 1
  ip link set a1 down
  if timeout 15 tail --pid "$sender" --sleep-interval 0.2 --follow /dev/null; then
    ! wait "$sender" || fail "the client succeeded"
    grep -A 1 'Completion with error' "$WORK/client.log"
  else
    echo "the client hangs"
  fi
}

run_case mprud_finishes
run_case plain_rc_dies
finish
