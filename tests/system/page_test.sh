#!/usr/bin/env bash
# The page of `mprud-sim --html`, as Chromium shows it from a file.
set -uo pipefail
# shellcheck source=tests/system/cases.sh
source tests/system/cases.sh

CHROMIUM=(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
  --disable-background-networking --disable-component-update --disable-dev-shm-usage
  '--host-resolver-rules=MAP * ~NOTFOUND' '--window-size=1200,900')
((EUID != 0)) || CHROMIUM+=(--no-sandbox)

# simulate STATUS COMMAND: runs the scenario on standard input, and wants that exit status.
simulate() {
  local status=0
  cat >"$WORK/s.yaml"
  tools/mprud-sim "$2" "$WORK/s.yaml" --html "$WORK/page.html" --json >"$WORK/report" || status=$?
  ((status == $1)) || fail "mprud-sim ended with $status: $(head -c 2000 "$WORK/report")"
}

# browse [FLOW]: leaves what the browser showed in page.json, and checks what holds of every page.
browse() {
  { echo '<script>' && cat tests/system/page_inspect.js && echo '</script>'; } >"$WORK/inspect"
  sed "/^<title>/r $WORK/inspect" "$WORK/page.html" >"$WORK/inspected.html"
  # The path of Chromium's socket must be short, which one in Bazel's folder is not.
  HOME=$WORK TMPDIR=/tmp "${CHROMIUM[@]}" --user-data-dir="$WORK/profile" --dump-dom \
    "file://$WORK/inspected.html${1:+#$1}" 2>"$WORK/chromium.log" |
    sed -nE 's|^<html[^>]*>([^<]*)</html>$|\1|p' | base64 -d >"$WORK/page.json"
  expect page '.errors == [] and .links == 0 and .scripts == 4'
  expect page '.text | contains("Simulated") and (test("NaN|undefined|Infinity") | not)'
  expect page '[.[][]? | .tooltip? | strings] | all(test("NaN|undefined") | not)'
  expect page '[.[][]? | .pixels? | numbers] | all(. > 100)'
}

metric() { jq "$1" "$WORK/report"; }

readonly LINK_FAILURE='
fabric: {routing: pinned}
workload: [{size: 256KiB, count: 60, depth: 8}]
faults: [{kind: down, link: leaf0-spine1, at: 500us, until: 1500us}]
expect: {messages_delivered: 60}'

a_run_shows_each_route_and_its_fault() {
  simulate 0 run <<<"$LINK_FAILURE"
  browse
  expect page '.title == "s: PASSED (simulated)"'
  expect page ".text | contains(\"$(printf %.2f "$(metric .metrics.goodput_gbps)")\\ngoodput\")"
  expect page '.text | test("ok\\s+messages_delivered\\s+60")'
  expect page '[.paths_figures[0].lines[].name] == [range(4) | "via spine\(.)"]'
  expect page '[.paths_figures[0].lines[] | [.data[] | select(.x > 600 and .x < 1400).y] | add > 0]
    == [true, false, true, true]'
  expect page '[.paths_figures[0].lines[].data[10].y] | add | . > 35 and . < 42'
  expect page '.paths_figures[0].drawn["down: leaf0-spine1"] | . > 500 and . < 550'
  expect page ".times_figures[0].lines[0].data
    | .[50] == {x: $(metric .metrics.message_p50_us), y: 50}
    and last == {x: $(metric .metrics.message_max_us), y: 100}"
  expect page '.links_figures[0] | .names[0] == "h0-leaf0"
    and (.lines[0].data[0] | . > 90 and . < 98)'
  expect page '.links_figures[0].tooltip | test("^mprud: 9[0-9.]+%, queue up to")'
  grep -q 'Chart.js Contributors' "$WORK/page.html"
}

a_comparison_shows_four_transports() {
  simulate 0 compare <<<"$LINK_FAILURE"
  browse
  expect page '.table[0][1:] == ["mprud", "rc", "rc-multi", "rc-modern"]'
  expect page ".table[] | select(.[0] == \"messages delivered\")[1:] | map(tonumber)
    == $(metric '[.mprud, .rc, ."rc-multi", ."rc-modern"] | map(.metrics.messages_delivered)')"
  expect page '[.paths_figures[].lines | length] == [4, 1, 4, 1]'
  expect page '[.times_figures[0], .links_figures[0] | .lines | length] == [4, 4]'
}

a_sweep_draws_a_line_for_each_transport() {
  echo '{fabric: {routing: pinned}, workload: [{count: 4}]}' >"$WORK/s.yaml"
  tools/mprud-sim sweep "$WORK/s.yaml" --vary transport.kind=mprud,rc \
    --vary workload.0.size=1KiB,64KiB,1MiB --html "$WORK/page.html" --json >"$WORK/report"
  browse
  expect page '.title == "s: PASSED (simulated)"'
  expect page '.table[0] == ["workload.0.size", "1KiB", "64KiB", "1MiB"]'
  expect page '[.chart_figures[0].lines[].name] == ["mprud", "rc"]'
  expect page "[.chart_figures[0].lines[].data[].y] == $(metric '[.runs[].metrics.goodput_gbps]')"
}

a_run_that_delivered_nothing_says_so() {
  simulate 1 run <<'END'
limit: 1ms
fabric: {routing: pinned}
workload: [{size: 4KiB}]
faults: [{kind: loss, link: h0-leaf0, probability: 100%}]
END
  browse
  expect page '.title == "s: FAILED (simulated)" and (.text | contains("unfinished at the limit"))'
  expect page '[.paths_figures[], .times_figures[], .links_figures[] | .text | test("\nNo ")]
    == [true, true, true]'
}

failed_messages_keep_the_curve_low() {
  simulate 1 run <<'END'
fabric: {routing: pinned}
transport: {peer_timeout: 5ms}
workload: [{size: 64KiB, count: 40, depth: 2}]
faults: [{kind: down, node: leaf1, at: 200us}]
END
  browse
  expect page ".times_figures[0].lines[0].data
    | last.y == 2.5 * $(metric .metrics.messages_delivered)"
  expect page '.paths_figures[0].drawn | has("down: leaf1")'
}

a_late_flow_counts_time_from_its_start() {
  simulate 0 run <<<'{fabric: {spines: 4}, workload: [{size: 1MiB, start: 2s}]}'
  browse
  expect page '.paths_figures[0] | (.drawn | keys | any(startswith("time after 2")))
    and (.ticks | length > 3 and length == (unique | length))'
}

names_stay_text() {
  local name='</script><img src=x onerror="errors.push(1)"><!--<script> é &amp;'
  simulate 0 run <<<"{name: '$name', fabric: {spines: 4}, workload: [{size: 1MiB}]}"
  browse
  [[ $(jq -r .title "$WORK/page.json") == "$name: PASSED (simulated)" ]]
  [[ $(jq -r .text "$WORK/page.json") == "$name"* ]]
}

a_large_run_stays_small() {
  simulate 0 run <<'END'
fabric: {leaves: 16, spines: 80, hosts_per_leaf: 1, routing: spray}
transport: {paths: 4}
workload:
  - {pattern: ring, size: 512KiB, count: 2}
  - {pattern: all-to-all, size: 1KiB}
END
  (($(stat -c %s "$WORK/page.html") < 600000))
  browse 7
  expect page '.paths_figures | length == 1 and (.[0].text | contains("flow 7 (h7 to h8)"))'
  expect page '.paths_figures[0].lines | length == 65 and any(.name == "all other routes")'
  expect page '.total_figures[0].text == "All 256 flows together"'
  expect page '.times_figures | length == 2'
  expect page '.links_figures | (.[0].names | length == 12)
    and (.[1].text | contains("2592 links"))'
}

run_case a_run_shows_each_route_and_its_fault
run_case a_comparison_shows_four_transports
run_case a_sweep_draws_a_line_for_each_transport
run_case a_run_that_delivered_nothing_says_so
run_case failed_messages_keep_the_curve_low
run_case a_late_flow_counts_time_from_its_start
run_case names_stay_text
run_case a_large_run_stays_small
finish
