# shellcheck shell=bash
# A verbs program's server on host `b` and its client on host `a`, under libmprud-verbs.so. Path N
# joins 10.77.N.1 to 10.77.N.2.
#
# The test provides copy.sh, enter(), SERVER, A_DEVICE and B_DEVICE.

PRELOAD=$PWD/tools/libmprud-verbs.so

# start HOST NAME COMMAND...: its output goes to $WORK/NAME.log, and its counters to NAME.json.
start() {
  local device=$A_DEVICE addresses=(10.77.{0..3}.1)
  [[ $1 == a ]] || device=$B_DEVICE addresses=(10.77.{0..3}.2)
  enter "$1"
  "${ENTER[@]}" timeout -k 5 "$LIMIT_SECONDS" env LD_PRELOAD="$PRELOAD" MPRUD_DEVICE="$device" \
    MPRUD_ADDRESS="$(IFS=, && echo "${addresses[*]}")" MPRUD_COUNTERS="$WORK/$2.json" \
    "${@:3}" >"$WORK/$2.log" 2>&1 &
}

# Clients try only once.
start_server() {
  start b server "$@"
  receiver=$!
  until [[ -n $(on b ss -Hltn) ]]; do
    [[ -e /proc/$receiver ]] || fail "the server ended before it listened"
    sleep 0.05
  done
}

start_client() {
  start a client "$@"
  sender=$!
}

finish_both() {
  wait "$sender" || fail "the client ended with status $?"
  wait "$receiver" || fail "the server ended with status $?"
  ! grep '^mprud: ' "$WORK"/{client,server}.log || fail "the library complained"
}

run_both() {
  start_server "$@"
  start_client "$@" "$SERVER"
  finish_both
}

# crossed FROM TO BYTES
crossed() {
  expect "$1" ".adapter == \"verbs\" and .bytes_sent == $3"
  expect "$2" ".adapter == \"verbs\" and .bytes_received == $3"
}

# write_through COMMAND...: the command fails path 0, over which the queue pairs found each other.
# The paths crawl meanwhile, so that the writes cannot end first.
write_through() {
  local bandwidth=(ib_write_bw -F -n 400)
  shape 2mbit 5kb
  start_server "${bandwidth[@]}"
  start_client "${bandwidth[@]}" "$SERVER"
  await_data 30000 0 1 2 3
  "$@"
  await_data 30000 1 2 3
  shape 10gbit
  finish_both
  crossed client server $((400 * 65536))
}
