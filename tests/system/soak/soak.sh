#!/usr/bin/env bash
# Four hosts on three switches talk over UDP through the public API, while links fail and processes
# are stopped and killed. The seed fixes the faults and the operations, but not their timing.
# If it is even, the hosts have a key.
#
#   bazel run //tests/system/soak -- [SECONDS [SEED]]
#
# The peers judge bytes, events and hangs, and judge.awk the rest.
set -euo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

readonly DURATION=${1-1200} SEED=${2-$SRANDOM} HOSTS=(0 1 2 3) SWITCHES=(0 1 2) RATE=2mbit
readonly HERE=tests/system/soak PART=100 # Seconds between rests.
[[ $DURATION$SEED =~ ^[0-9]+$ && $# -le 2 ]] || fail "usage: soak [SECONDS [SEED]]"
WORK=$(mktemp -d -p "${TEST_TMPDIR:-${TMPDIR:-/tmp}}" soak-XXXXXX)
RANDOM=$SEED
((SEED % 2 == 1)) || export MPRUD_KEY=soak-$SEED
export MPRUD_PEER_TIMEOUT=5s
# What glibc's threads keep of freed memory counts as heap, and creeps up for hours.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
pids=()
undo=()

note() { echo "$((${EPOCHREALTIME//[!0-9]/} / 1000)) $*" >>"$WORK/faults"; }

# pause LEAST MOST, in tenths of a second
pause() {
  local tenths=$(($1 + RANDOM % ($2 - $1 + 1)))
  sleep "$((tenths / 10)).$((tenths % 10))"
}

addresses_of() { echo "10.77.0.1$1${2-},10.77.1.1$1${2-},10.77.2.1$1${2-}"; }

shape() { on "h$1" tc qdisc replace dev "e$2" root tbf rate "$3" burst 24kb limit 96kb; }

build_network() {
  local host switch
  make_hosts net h{0,1,2,3}
  for switch in "${SWITCHES[@]}"; do
    on net ip link add name "s$switch" up type bridge
    for host in "${HOSTS[@]}"; do
      on net ip link add "h${host}s$switch" up master "s$switch" type veth \
        peer name "e$switch" netns "h$host"
      plug "h$host" "e$switch" "10.77.$switch.1$host/24"
      shape "$host" "$switch" "$RATE"
      # Half of the hosts cut bundles up as a NIC does, and the others lose them whole.
      ((host < 2)) || on "h$host" ip link set "e$switch" gso_max_segs 1
    done
  done
  for host in "${HOSTS[@]}"; do await_links "h$host"; done
}

# start HOST WARM_UP
start() {
  local host peers=() seed=$((RANDOM << 30 | RANDOM << 15 | RANDOM))
  for host in "${HOSTS[@]}"; do peers+=("udp://$(addresses_of "$host" :7000)"); done
  enter "h$1"
  MPRUD_ADDRESS=$(addresses_of "$1") MPRUD_PATHS=$((3 + $1 * $1)) \
    "${ENTER[@]}" "$HERE/peer" "$seed" "$1" "$2" "${peers[@]}" >>"$WORK/host$1" &
  pids[$1]=$!
}

demand_alive() {
  local host
  for host in "${HOSTS[@]}"; do
    [[ -e /proc/${pids[host]} ]] || fail "host $host has ended; the logs are in $WORK"
  done
}

# filter HOST HOOK RULE
filter() {
  on "h$1" nft "table ip faults { chain $2 { type filter hook $2 priority 0; $3; }; }"
  undo+=("on h$1 nft flush ruleset")
}

# Any number of these leave the switch `spared` working, so no connection may fail.
mild_fault() {
  local host=$((RANDOM % 4)) switch=$(((spared + 1 + RANDOM % 2) % 3))
  local kind=$((RANDOM % 8)) percent=$((1 + RANDOM % 10))
  local share="meta l4proto udp numgen random mod 100 <"
  note "mild $host kind $kind switch $switch percent $percent"
  case $kind in
    0)
      on "h$host" ip link set "e$switch" down
      undo+=("on h$host ip link set e$switch up")
      ;;
    1)
      on net ip link set "h${host}s$switch" down
      undo+=("on net ip link set h${host}s$switch up")
      ;;
    2) filter "$host" prerouting "iifname e$switch meta l4proto udp drop" ;;
    3) filter "$host" postrouting "oifname e$switch meta l4proto udp drop" ;;
    4) filter "$host" prerouting "$share $percent drop" ;;
    5) filter "$host" prerouting "iifname e$switch $share $((9 * percent)) drop" ;;
    6) filter "$host" postrouting "oifname e$switch $share $percent dup to ip daddr device e$switch" ;;
    7)
      shape "$host" "$switch" "$((100 * percent))kbit"
      undo+=("shape $host $switch $RATE")
      ;;
  esac
}

# stop HOST LEAST MOST
stop() {
  kill -STOP "${pids[$1]}"
  pause "$2" "$3"
  kill -CONT "${pids[$1]}"
}

# Hosts 0 and 1 are never killed, so that a leak in them has time to show.
restart() {
  kill -KILL "${pids[$1]}"
  wait "${pids[$1]}" 2>/dev/null || true
  pause 0 "$2"
  start "$1" 0
}

# The victim's connections may fail. The peer timeout is 5 s.
harsh_fault() {
  local kind=$((RANDOM % 4)) host=$((RANDOM % 4))
  ((kind > 1)) || host=$((2 + host % 2))
  note "harsh $host kind $kind"
  case $kind in
    0) restart "$host" 5 ;;
    1) restart "$host" 70 ;;
    2) stop "$host" 30 80 ;;
    3)
      filter "$host" prerouting "meta l4proto udp drop"
      pause 30 80
      ;;
  esac
  heal
  note "healed $host"
}

heal() {
  local command
  for command in "${undo[@]}"; do $command; done
  undo=()
}

round() {
  local count spared=$((RANDOM % 3))
  for ((count = RANDOM % 5; count > 0; --count)); do mild_fault; done
  pause 3 30
  case $((RANDOM % 8)) in
    0) harsh_fault ;;
    1)
      count=$((RANDOM % 4))
      note "mild $count stopped"
      stop "$count" 1 15
      ;;
  esac
  heal
  pause 0 10
  demand_alive
}

await_rest() {
  local deadline=$((SECONDS + 180))
  until [[ $(tail -qn 1 "$WORK"/host? | grep -c ' rests ') == 4 ]]; do
    demand_alive
    ((SECONDS < deadline)) || fail "the conversations do not end; the logs are in $WORK"
    sleep 0.2
  done
}

# With every connection closed, memory and descriptors can be compared from one time to the next.
rest() {
  local host
  pause 5 5 # A new process must have set its handlers.
  for host in "${HOSTS[@]}"; do echo "0 asked" >>"$WORK/host$host"; done
  kill -USR1 "${pids[@]}"
  await_rest
  for host in "${HOSTS[@]}"; do note "rested $host ${pids[host]} $(tail -n 1 "$WORK/host$host")"; done
}

echo "soaking for $DURATION s with seed $SEED${MPRUD_KEY:+ and a key}"
trap 'kill -KILL "${pids[@]}" 2>/dev/null || true' EXIT
build_network
touch "$WORK"/host{0,1,2,3}
# Only a run with several rests compares them.
for host in "${HOSTS[@]}"; do start "$host" $((host < 2 && DURATION > PART ? 4000 : 8)); done
await_rest
SECONDS=0
for ((part = 1; SECONDS < DURATION; ++part)); do
  kill -USR2 "${pids[@]}"
  while ((SECONDS < DURATION && SECONDS < part * PART)); do round; done
  rest
done
kill -TERM "${pids[@]}"
for host in "${HOSTS[@]}"; do
  timeout 30 tail --pid "${pids[host]}" -s 0.1 -f /dev/null || fail "host $host does not exit"
  wait "${pids[host]}" || fail "host $host ended with status $?"
done
pids=()
awk -f "$HERE/judge.awk" "$WORK"/{faults,host?} || fail "the logs are in $WORK"
rm -r "$WORK"
