#!/usr/bin/env bash
# `mprud` on real ibverbs: four Soft-RoCE paths in a QEMU guest. UDP under netem runs here too,
# since the host's kernel may lack netem.
set -uo pipefail
[[ ${1-} == in-guest ]] || GUEST_SECONDS=850 exec tests/system/guest/run "$0" in-guest
source tests/system/cases.sh
source tests/system/copy.sh

SERVER=127.0.0.1
A_FLAGS=(-d rxe_a --address "$(echo 10.77.{0..3}.1 | tr ' ' ,)")
B_FLAGS=(-d rxe_b --address "$(echo 10.77.{0..3}.2 | tr ' ' ,)")

enter() { ENTER=(); }

black_hole() { printf 'qdisc replace dev %s root netem loss 100%%\n' "a$1" "b$1" | tc -batch -; }

# Undoes the previous case's faults, and runs one.
rxe() {
  printf 'qdisc delete dev %s root\n' {a,b}{0..3} | tc -force -batch - 2>/dev/null || true
  printf 'link set %s up\n' {a,b}{0..3} | ip -batch -
  "$@"
}

udp() {
  source tests/system/namespaces.sh
  four_paths 4200
  "$@"
}

gid_entry() { grep -ls ':ffff:0a4d:0301$' /sys/class/infiniband/rxe_a3/ports/1/gids/{0..7} || true; }

# Another address takes the index that 10.77.3.1 has left.
gid_moves() {
  local before
  before=$(gid_entry)
  start_slow_copy
  ip address delete 10.77.3.1/24 dev a3
  await_path 3 down
  # Only now, since the kernel frees the old entry some time after the address has gone.
  ip address add 10.78.0.1/24 dev a3
  ip address add 10.77.3.1/24 dev a3
  await_path 3 up
  await_data 30000 3
  finish_slow_copy
  [[ -n $before && $(gid_entry) != "$before" ]] || fail "the GID did not move"
  ip address delete 10.78.0.1/24 dev a3
}

# Root is exempt from the limit while it has CAP_IPC_LOCK.
low_memlock_limit() {
  local status=0
  local -x MPRUD_KEY=$COPY_KEY
  launch b receiver copy --listen --output "$WORK/output" "${B_FLAGS[@]}"
  prlimit --memlock=65536 setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock \
    timeout "$LIMIT_SECONDS" "$MPRUD" copy "$INPUT" "$SERVER" "${A_FLAGS[@]}" \
    >"$WORK/sender.log" 2>&1 || status=$?
  cat "$WORK/sender.log"
  ((status == 1)) || fail "the sender ended with status $status, not 1"
  grep -qE '[0-9] (bytes|KiB|MiB).* (65536|65,536|64 KiB)' "$WORK/sender.log"
  grep -q 'ulimit -l' "$WORK/sender.log"
  [[ ! -e $WORK/output ]]
}

# The guest has eight NICs, which the usual limit of 8 MiB cannot all serve.
usual_memlock_limit() {
  local -x MPRUD_KEY=$COPY_KEY
  local limited=(prlimit --memlock=8388608 setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock
    timeout "$LIMIT_SECONDS" "$MPRUD" copy)
  head -c 3000000 "$INPUT" >"$WORK/short"
  "${limited[@]}" --listen --output "$WORK/short-copy" &
  "${limited[@]}" "$WORK/short" "$SERVER" 2>&1 | tee "$WORK/sender.log"
  wait $!
  grep -q 'allows only 1 of the NICs' "$WORK/sender.log"
  cmp "$WORK/short" "$WORK/short-copy"
}

# Index 0 holds a link-local GID.
doctor_chooses_the_routable_gid() {
  launch a doctor doctor
  wait $!
  expect doctor 'any(.findings[]; .subject == "rxe_a0:1" and (.fact | test("GID 1 .10.77.0.1 ")))'
}

perf_needs_no_device_or_address() {
  launch b server perf bw
  local server=$!
  launch a client perf bw "$SERVER" -n 20 --verify
  wait $!
  wait "$server"
  expect client '(.device | startswith("rxe_")) and .metrics.messages_delivered == 20'
  expect client 'all(.paths[]; .local | startswith("10.77."))'
}

make_input 34567890
run_case doctor_chooses_the_routable_gid
run_case perf_needs_no_device_or_address
for placement in reverse scatter; do
  run_case rxe clean "$placement"
  run_case rxe link_down_and_up a "$placement"
  run_case rxe link_down_and_up b "$placement"
done
run_case rxe port_cut_silently reverse
run_case rxe gid_moves
run_case rxe low_memlock_limit
run_case rxe usual_memlock_limit

# These have nothing to wait for, and need less.
truncate --size 9876543 "$INPUT"
for placement in reverse scatter; do
  run_case rxe netem "$placement"
  run_case udp netem "$placement"
done
finish
