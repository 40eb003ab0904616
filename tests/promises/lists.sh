# shellcheck shell=bash
# Lists the keys of the built programs' JSON and Prometheus output, one to a line with its type.

export LC_ALL=C MPRUD_DEVICE=udp MPRUD_ADDRESS=127.0.0.1 MPRUD_KEY=promises

# keys_of LABEL: the path and type of each value in the JSON on standard input.
keys_of() {
  jq -r --arg title "$1" '
    def is_link: test("^[a-z]+[0-9]+-[a-z]+[0-9]+$");
    paths(type | IN("number", "string", "boolean", "array")) as $path
    | ($path | map(if type == "number" then "[]" elif is_link then ".LINK" else ".\(.)" end) | add)
    + " " + (getpath($path) | type)
    | "\($title) \(.)"' | sort -u
}

# serve ARGUMENT...: starts `mprud` as a server, and sets PORT.
serve() {
  rm -f "$WORK/server.log"
  timeout 120 tools/mprud "$@" -e -p 0 --bind 127.0.0.1 >/dev/null 2>"$WORK/server.log" &
  until PORT=$(grep -soPm 1 'port \K[0-9]+' "$WORK/server.log"); do
    kill -0 $!
    sleep 0.02
  done
}

# keys_of_client LABEL ARGUMENT...
keys_of_client() { timeout 120 tools/mprud "${@:2}" 127.0.0.1 -e -p "$PORT" --json | keys_of "$1"; }

# list_json RELEASE
list_json() {
  local scenario=$1/scenarios/faults.yaml
  tools/mprud-sim run "$scenario" --json | keys_of run
  tools/mprud-sim compare "$1/scenarios/defaults.yaml" --json | keys_of compare |
    grep -E ' (\.[a-z_]+|.*\.metrics\.goodput_gbps) ' # The rest is as for `run`.
  tools/mprud-sim search --seeds 1..1 --json | keys_of search | grep -E ' \.[a-z_]+ '
  (tools/mprud-sim run "$scenario" --set seed=x --json 2>/dev/null || true) | keys_of refusal
  tools/mprud-bench messages --count 100 --peers 2 --json | keys_of bench

  serve perf bw
  keys_of_client bw perf bw -n 50 --verify --prometheus "$WORK/counters.prom" |
    grep -v longest_gap_us # It is null if all messages come in one turn.
  sed -nE '/^#/d; s/="[^"]*"//g; s/^([^ ]+) .*/prometheus \1/p' "$WORK/counters.prom" | sort -u
  serve perf lat
  keys_of_client lat perf lat -n 5 | grep latency
  serve copy --listen --output "$WORK/copy"
  keys_of_client copy copy "$scenario" | grep -E ' \.[a-z0-9_]+ '
  serve doctor --listen
  keys_of_client doctor doctor | grep -v advice # Only some machines need any.
  wait
}
