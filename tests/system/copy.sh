# shellcheck shell=bash
# `mprud copy` from host `a` to host `b`, and the cases that hold on every device. Path N joins the
# links aN and bN.
#
# The test provides enter(), SERVER (b's address), A_FLAGS and B_FLAGS.

MPRUD=$PWD/tools/mprud
LIMIT_SECONDS=120
COPY_KEY=what-both-hosts-know

# on HOST COMMAND...
on() {
  enter "$1"
  "${ENTER[@]}" "${@:2}"
}

# make_input BYTES
make_input() {
  INPUT=$(mktemp -p "${TEST_TMPDIR:-${TMPDIR:-/tmp}}")
  head -c "$1" /dev/urandom >"$INPUT"
}

# launch HOST NAME ARGUMENT...: starts mprud, whose output goes to $WORK/NAME.{json,log}.
launch() {
  enter "$1"
  "${ENTER[@]}" timeout -k 5 "$LIMIT_SECONDS" "$MPRUD" "${@:3}" --json \
    >"$WORK/$2.json" 2>"$WORK/$2.log" &
}

# A starved machine must not pass for a dead peer.
start_copy() {
  MPRUD_KEY=$COPY_KEY launch b receiver copy --listen --output "$WORK/output" --peer-timeout 30s \
    "${B_FLAGS[@]}" "$@"
  receiver=$!
  MPRUD_KEY=$COPY_KEY launch a sender copy "$INPUT" "$SERVER" --paths 4 --peer-timeout 30s \
    --prometheus "$WORK/counters" "${A_FLAGS[@]}" "$@"
  sender=$!
}

finish_copy() {
  wait "$sender" || fail "the sender ended with status $?"
  wait "$receiver" || fail "the receiver ended with status $?"
  cmp "$INPUT" "$WORK/output"
  jq -r '.metrics | "  \(.goodput_gbps * 1000 | round) Mb/s, \(.in_place_percent | floor)% in place"' \
    "$WORK/receiver.json"
  expect sender '(.paths | length) == 4 and all(.paths[]; .bytes_sent > 0)'
}

copy() {
  start_copy "$@"
  finish_copy
}

# qdisc HOST ARGUMENT...: puts it on the host's links, except one that is cut.
qdisc() {
  local n commands=
  for n in 0 1 2 3; do
    [[ $n == "${CUT-}" ]] || commands+="qdisc replace dev $1$n root ${*:2}"$'\n'
  done
  on "$1" tc -batch - <<<"$commands"
}

# shape RATE [BURST]: the queue is long, since Soft-RoCE spins on a full one.
shape() { qdisc a tbf rate "$1" burst "${2-32kb}" limit 1mb; }

# Sets CARRIED to what the link aN has sent, less enough for each packet that probes never count.
carried() {
  local name bytes packets
  CARRIED=0
  while read -r name _ _ _ _ _ _ _ _ bytes packets _; do
    [[ $name != "a$1:" ]] || CARRIED=$((bytes - 300 * packets))
  done <<<"$(<"/proc/$sender/net/dev")"
}

# await_data BYTES N...: waits until each of these paths has carried that much more.
await_data() {
  local n least=()
  for n in "${@:2}"; do
    carried "$n" && least[n]=$CARRIED
  done
  for n in "${@:2}"; do
    while carried "$n" && ((CARRIED < least[n] + $1)); do
      ((CARRIED >= least[n])) || least[n]=$CARRIED
      wait_a_little "path $n carried data"
    done
  done
}

# await_path N up|down: waits until the sender itself says so.
await_path() {
  local value=1 start=$SECONDS
  [[ $2 == up ]] || value=0
  until grep -qs "^mprud_path_up{.*path=\"$1\".*} $value" "$WORK/counters"; do
    wait_a_little "path $1 was $2"
  done
  echo "  path $1 is $2 after $((SECONDS - start)) s"
}

wait_a_little() {
  sleep 0.2
  [[ -e /proc/$sender ]] || fail "the copy ended before $1"
}

# Faults go between these two. The paths crawl meanwhile, so that the copy cannot end first.
start_slow_copy() {
  shape 4mbit 5kb
  start_copy "$@"
  await_data 30000 0 1 2 3
}

finish_slow_copy() {
  shape 10gbit
  finish_copy
}

clean() {
  copy --placement "$1"
  expect receiver '.metrics.in_place_percent >= 95'
}

# Reports suffer as the data does. Over UDP a fault hits a whole batch, of which there are few.
netem() {
  local faults="netem limit 10000 delay 1ms loss 5% reorder 10% duplicate 5%"
  qdisc a "$faults"
  qdisc b "$faults"
  copy --placement "$1"
  expect sender '.connection.retransmissions > 0'
  # Under copy's key, a second copy is refused as a replay before the transport can read it.
  expect receiver '.connection.malformed > 0 and .connection.chunks_copied > 0'
}

# link_down_and_up HOST PLACEMENT
link_down_and_up() {
  start_slow_copy --placement "$2"
  on "$1" ip link set "${1}1" down
  await_path 1 down
  await_data 30000 0 2 3
  on "$1" ip link set "${1}1" up
  await_path 1 up
  await_data 30000 1
  finish_slow_copy
  expect sender '.paths[1] | .failures > 0 and .returns > 0'
}

# The link stays up, so nobody is told. The test provides black_hole().
port_cut_silently() {
  start_slow_copy --placement "$1"
  CUT=2
  black_hole 2
  await_path 2 down
  finish_slow_copy
  expect sender '.paths[2] | .failures > 0 and (.up | not)'
  expect receiver '.connection.lanes_flushed > 0'
}
