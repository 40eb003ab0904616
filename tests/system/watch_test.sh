#!/usr/bin/env bash
# The trace, the dissector and the sentence of `mprud`, in the simulator and over UDP between two
# network namespaces.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

simulate() {
  tools/mprud-sim run sim/scenarios/link-failure.yaml --set 'expect={}' --json "$@" \
    >"$WORK/report.json" 2>"$WORK/run.log"
}

# decode FIELD...: of $WORK/capture, a line for each packet. The kernel may have picked a port that
# Wireshark gives to another protocol.
decode() {
  local field fields=()
  for field in "$@"; do fields+=(-e "$field"); done
  tshark -n -X lua_script:tools/wireshark/mprud.lua -o udp.try_heuristic_first:TRUE \
    -r "$WORK/capture" -T fields "${fields[@]}" 2>"$WORK/tshark.log"
}

# Writes $WORK/decoded.json: how many datagrams have each type, and all that went wrong.
tally() {
  decode mprud.type mprud.data _ws.lua.error mprud.grant.count mprud.chunk | jq -Rn '
    [inputs | split("\t") | map(split(","))] | {
      types: ([.[][0][]] | group_by(.) | map({(.[0]): length}) | add),
      undecoded: map(select(.[0] == [] or .[1] != [] or .[2] != [])) | length,
      granted: ([.[][3][] | tonumber] | add),
      chunks: ([.[][4][]] | unique | length)}' >"$WORK/decoded.json"
}

# run_perf FLAG...
run_perf() {
  launch b server perf bw -e "${B_FLAGS[@]}"
  local server=$!
  launch a client perf bw -e "$SERVER" "${A_FLAGS[@]}" "$@"
  wait $!
  wait "$server"
}

a_simulated_trace_shows_an_outage_and_changes_nothing() {
  local flags=(--set workload.0.count=16 --set faults.0.at=1ms --set faults.0.until=2ms)
  simulate "${flags[@]}"
  mv "$WORK/report.json" "$WORK/plain.json"
  MPRUD_LOG=warning MPRUD_TRACE=$WORK/trace.json simulate "${flags[@]}"
  cmp "$WORK/plain.json" "$WORK/report.json"
  grep -qE '^mprud: 1[0-9]{3}\.[0-9]+us h0 warning: connection 0 with .*: path 0 is down$' "$WORK/run.log"
  expect trace '[.[] | select(.name == "process_name").args.name] | sort ==
    ["h0 (simulated)", "h1 (simulated)"]'
  expect trace '[.[] | select(.name == "sent").args.bytes] | length == 16 and add == 16777216'
  expect trace '[.[] | select(.name == "path 0 is back").ts] | length == 1 and .[0] > 2000'
  expect trace '[.[] | select(.name == "link").dur] | add > 3000'
  expect trace '[.[].args["Gb/s"] // empty] | sort | .[length / 2 | floor] | . > 37 and . < 42'
}

both_ends_share_a_trace_and_name_one_limit() {
  four_paths 1500
  shape 25mbit 16kb
  MPRUD_TRACE=$WORK/trace.json run_perf -s 1MiB -n 6
  expect trace '[.[] | select(.name == "sent" or .name == "received") | select(.args.bytes == 1048576)] |
    length == 12 and (map(.pid) | unique | length) == 2'
  expect client '.limit | .why | startswith("Limited by ")'
  expect client '.limit.times_us.window > 0'
  [[ $(jq .limit.times_us "$WORK/client.json") == "$(jq .limit.times_us "$WORK/server.json")" ]]
}

a_server_is_scraped_while_it_has_no_client() {
  four_paths 1500
  MPRUD_METRICS=9464 launch b server copy --listen --stay --output "$WORK/inbox/" "${B_FLAGS[@]}"
  local sender=$! # For wait_a_little.
  until grep -qs listening "$WORK/server.log"; do wait_a_little "it listened"; done
  on b bash -c 'exec 3<>/dev/tcp/127.0.0.1/9464; printf "GET /metrics HTTP/1.1\r\n\r\n" >&3; cat <&3' |
    grep '200 OK'
}

roce_is_decoded() {
  simulate --pcap "$WORK/capture" --set 'workload.0={size: [64, 5000, 1MiB], count: 6, depth: 3}' \
    --set 'faults.0={kind: loss, link: "leaf0-spine*", probability: 2%}'
  tally
  expect decoded '.undecoded == 0 and .chunks > 450 and .granted >= .chunks'
  expect decoded '.types | has("4") and has("6") and has("7") and has("10") and has("256")'
}

a_key_hides_all_but_the_seals() {
  simulate --pcap "$WORK/capture" --set transport.encrypt=true \
    --set 'workload.0={size: 1MiB, count: 2}'
  [[ $(decode mprud.type mprud.seal.kind mprud.payload _ws.lua.error | sort -u | tr '\t\n' ' ;') == \
    '256 128  ;258 128  ;258 129  ;' ]]
}

a_damaged_capture_breaks_nothing() {
  simulate --pcap "$WORK/whole" --set 'workload.0={size: [8, 64, 5000, 99KiB], count: 40, depth: 9}'
  local seed
  for seed in 1 2 3; do
    editcap -E "0.0$seed" --seed "$seed" -o 66 "$WORK/whole" "$WORK/capture"
    decode mprud.type _ws.lua.error >"$WORK/lines"
    grep -q '^7' "$WORK/lines" || fail "no report was decoded"
    [[ -z $(cut -f2 "$WORK/lines" | sort -u) ]] || fail "the dissector fails with seed $seed"
  done
}

# await_capture TEST...
await_capture() {
  local tries
  for ((tries = 0; tries < 600; ++tries)); do
    if "$@" "$WORK/capture"; then return; fi
    sleep 0.1
  done
  fail "the capture never passed: $*"
}

udp_is_decoded_and_batches_are_cut_up() {
  four_paths 1500
  enter b
  "${ENTER[@]}" dumpcap -q -i any -f udp -B 32 -w - >"$WORK/capture" 2>"$WORK/dumpcap.log" &
  local capture=$!
  await_capture test -s
  MPRUD_COUNTERS=$WORK/counters run_perf -s 1MiB -n 2 --op write
  # One datagram that is not ours shows when dumpcap has written all the others.
  on b bash -c 'echo the end of the capture >/dev/udp/127.0.0.1/9'
  await_capture grep -qF 'the end of the capture'
  kill "$capture" && wait "$capture"
  tally
  # A chunk goes as two pieces if a busy host has made its path seem slow.
  expect decoded '.undecoded == 1 and .chunks > 0 and .chunks + (.types["5"] // 0) / 2 > 1400 and .granted >= 1400'
  expect decoded '.types | has("1") and has("2") and has("4") and has("6") and has("7") and has("8")'

  local name
  for name in $(jq -r 'del(.adapter, .pid, .address, .limit, .why, .paths) | keys[]' "$WORK/counters"); do
    grep -qF "\`$name\`" docs/troubleshooting.md || fail "the counter $name is not explained"
  done
}

what_makes_no_sense_is_shown_as_data() {
  local body head='d5 01 53 48 01 00 02 00 55 52 50 4d 00 00 00 00'
  for body in '81 80 00 00 01 02 03 04 05 06' '07 04 00 00 01 02 03 04 ff ff' \
    '04 63 00 00 01 02 03 04 ff' '01'; do
    echo "0000 $head $body"
  done | text2pcap -q -u 40000,18515 - "$WORK/capture" >"$WORK/text2pcap.log" 2>&1
  [[ $(decode mprud.type mprud.data _ws.lua.error | tr '\t\n' ' ;') == \
    '258 81800000010203040506 ;7 ffff ;4 ff ; 01 ;' ]]
}

# on_port PORT BYTES FLAG...: what a datagram to that port is taken for.
on_port() {
  echo "0000 $2" | text2pcap -q -u "40000,$1" - "$WORK/capture" >"$WORK/text2pcap.log" 2>&1
  tshark -n -X lua_script:tools/wireshark/mprud.lua "${@:3}" -r "$WORK/capture" -T fields \
    -e _ws.col.Protocol 2>"$WORK/tshark.log"
}

the_ports_of_other_protocols_are_shared() {
  local rest='53 48 01 00 02 00 55 52 50 4d 00 00 00 00 81 80 00 00 01 02 03 04 05 06 07 08 09 0a'
  [[ $(on_port 7000 "d5 01 $rest") == MPRUD ]]
  [[ $(on_port 7000 "00 00 $rest") =~ RX|AFS ]]
  [[ $(on_port 5353 "d5 01 $rest" -o udp.try_heuristic_first:TRUE) == MPRUD ]]
}

run_case a_simulated_trace_shows_an_outage_and_changes_nothing
run_case both_ends_share_a_trace_and_name_one_limit
run_case a_server_is_scraped_while_it_has_no_client
run_case roce_is_decoded
run_case a_key_hides_all_but_the_seals
run_case a_damaged_capture_breaks_nothing
run_case udp_is_decoded_and_batches_are_cut_up
run_case what_makes_no_sense_is_shown_as_data
run_case the_ports_of_other_protocols_are_shared
finish
