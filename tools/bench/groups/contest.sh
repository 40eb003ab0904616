# shellcheck shell=bash
# What the groups of tools/bench/peers share. A group lists its entries and targets, and calls
# contest. An entry is a function that takes settings, runs once, and prints one figure.
# Usage of a group: GROUP.sh MPRUD RUNS SECONDS TRIALS

set -uo pipefail
export LC_ALL=C
MPRUD=$1 RUNS=$2 LENGTH=$3 TRIALS=$4
LIMIT=$((60 + 3 * LENGTH))  # Of one program, in seconds.
names=()
declare -A units choices

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

record() { (IFS=$'\t' && echo "$*"); }

# entry FUNCTION UNIT SETTINGS...: less is better in a unit of time, and more in any other.
entry() {
  names+=("$1")
  units[$1]=$2
  choices[$1]=$(printf '%s\n' "${@:3}")
}

# target OURS THEIRS RELATION RATIO
target() { record target "$@"; }

# on HOST COMMAND...: the group provides enter(), as for the system tests.
on() {
  enter "$1"
  "${ENTER[@]}" "${@:2}"
}

# start HOST NAME COMMAND...: its output goes to $WORK/NAME.{out,err}. With CORES=2, hosts a and b
# each keep to a core of their own, and with CORES=1 they share one.
start() {
  local pin=()
  [[ -z ${CORES-} ]] || pin=(taskset -c "$(core_of "$1")")
  enter "$1"
  "${ENTER[@]}" "${pin[@]}" timeout -k 5 "$LIMIT" "${@:3}" >"$WORK/$2.out" 2>"$WORK/$2.err" &
}

# The first or the last that this process may use.
core_of() {
  local cores
  cores=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
  if [[ $1 == a || $CORES == 1 ]]; then echo "${cores%%[,-]*}"; else echo "${cores##*[,-]}"; fi
}

# serve COMMAND...: starts the server on host b, and returns once it listens on $PORT.
serve() {
  start b server "$@"
  listener=$!
  until grep -qsE ":$(printf %04X "$PORT") 0+:0000 0A" "/proc/$listener/net/tcp"{,6}; do
    [[ -e /proc/$listener ]] || return 1
    sleep 0.1
  done
}

# ask COMMAND...: runs the client on host a, and MEANWHILE beside it. Both sides must succeed.
ask() {
  start a client "$@"
  local client=$!
  "${MEANWHILE:-true}" && wait "$client" && wait "$listener"
}

# mprud_perf bw|lat FILTER FLAG...: prints what jq's filter makes of the metrics.
mprud_perf() {
  serve "$MPRUD" perf "$1" -p "$PORT" "${B_FLAGS[@]}" "${@:3}" &&
    ask "$MPRUD" perf "$1" "$SERVER" -p "$PORT" "${A_FLAGS[@]}" -D "$LENGTH" --json "${@:3}" &&
    jq ".metrics | $2" "$WORK/client.out"
}

# iperf3_stream FLAG...: prints the receiver's Mb/s, without the first second. WRAP goes in front.
iperf3_stream() {
  serve ${WRAP:+"$WRAP" run} iperf3 --server --one-off --port "$PORT" &&
    ask ${WRAP:+"$WRAP" run} iperf3 --client "$SERVER" --port "$PORT" --omit 1 --time "$LENGTH" \
      --json "$@" &&
    jq '.end.sum_received.bits_per_second / 1e6' "$WORK/client.out"
}

# fi_ping_pong PROVIDER A_DOMAIN B_DOMAIN SIZE ITERATIONS: prints the mean of one way, in us.
fi_ping_pong() {
  local flags=(-p "$1" -e rdm -S "$4" -I "$5")
  serve fi_pingpong "${flags[@]}" -d "$3" -B "$PORT" &&
    ask fi_pingpong "${flags[@]}" -d "$2" -P "$PORT" "$SERVER" &&
    awk 'END { print $(NF - 1) }' "$WORK/client.out"
}

# Turns the microseconds of one MiB into Mb/s.
per_mebibyte() { awk '$1 > 0 { print 8 * 1048576 / $1 }'; }

# measure FUNCTION SETTINGS: sets `figure`. Words like NAME=VALUE go into the environment.
measure() {
  local word words flags=()
  read -ra words <<<"$2"
  WORK=$(mktemp -d)
  PORT=$((${PORT:-20000} + 1))
  figure=$(
    # shellcheck disable=SC2046 # One word for each job.
    trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
    for word in "${words[@]}"; do
      if [[ $word == [A-Z]*=* ]]; then export "${word?}"; else flags+=("$word"); fi
    done
    "$1" "${flags[@]}" >"$WORK/figure" && cat "$WORK/figure"
  ) </dev/null
  if [[ $figure =~ ^[0-9.]+(e[-+]?[0-9]+)?$ && $figure == *[1-9]* ]]; then
    printf '%s: %.2f %s  (%s)\n' "$1" "$figure" "${units[$1]}" "$2" >&2
  else
    echo "$1: FAILED  ($2)" >&2
    tail -v -n 6 "$WORK"/*.{out,err} >&2
    figure=
  fi
  rm -rf "$WORK"
  [[ -n $figure ]]
}

# Leaves an entry with its best settings. Some may not work at all.
choose() {
  local settings all order=-gr results=
  mapfile -t all <<<"${choices[$1]}"
  choices[$1]=${all[0]}
  [[ $TRIALS == yes && ${#all[@]} -gt 1 ]] || return 0
  for settings in "${all[@]}"; do
    ! measure "$1" "$settings" || results+="$figure $settings"$'\n'
  done
  [[ ${units[$1]} != [mu]s ]] || order=-g
  [[ -z $results ]] || choices[$1]=$(printf %s "$results" | sort "$order" | sed -n '1s/^[^ ]* //p')
}

contest() {
  local name run
  for name in "${names[@]}"; do
    choose "$name"
    record entry "$name" "${units[$name]}" "${choices[$name]}"
  done
  for ((run = 1; run <= RUNS; ++run)); do
    echo "-- run $run of $RUNS" >&2
    for name in "${names[@]}"; do
      if measure "$name" "${choices[$name]}"; then
        record sample "$name" "$figure"
      else
        record failure "$name"
      fi
    done
  done
}
