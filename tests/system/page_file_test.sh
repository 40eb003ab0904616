#!/usr/bin/env bash
# What `mprud-sim --html` does to files: the page is written whole or not at all.
set -uo pipefail
# shellcheck source=tests/system/cases.sh
source tests/system/cases.sh

readonly SIM=$PWD/tools/mprud-sim

prepare() {
  cd "$WORK" || return
  echo '{fabric: {spines: 4}, workload: [{size: 64KiB}]}' >s.yaml
  echo old >page.html
}

# ends STATUS WORDS ARGUMENT...: mprud-sim must end with that status and say those words.
ends() {
  local said status=0
  said=$("$SIM" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $said == *"$2"* ]] || fail "'${*:3}' ended with $status and said: $said"
}

nothing_changed() { [[ $(ls -A) == $'page.html\ns.yaml' && $(<page.html) == old ]]; }

the_page_changes_no_output_and_is_repeatable() {
  prepare
  [[ $("$SIM" "$1" s.yaml --json --html page.html) == "$("$SIM" "$1" s.yaml --json)" ]]
  ends 0 PASSED "$1" s.yaml --html again.html
  cmp page.html again.html
  [[ $(tail -n 1 page.html) == '</html>' ]]
}

a_bad_name_is_refused() {
  prepare
  ends 2 "cannot write 'none/page.html'" "$1" s.yaml --html none/page.html
  ends 2 "name a file" "$1" s.yaml --html .
  ends 2 "--html is empty" "$1" s.yaml --html ''
  ends 2 "would overwrite 's.yaml'" "$1" s.yaml --html ./s.yaml
  ends 2 none.yaml "$1" none.yaml --html page.html
  nothing_changed
}

a_refusal_comes_before_the_run() {
  prepare
  ends 2 "cannot write" run s.yaml --html none/page.html --pcap packets
  ends 2 "would overwrite" run s.yaml --html packets --pcap packets
  ends 2 "would overwrite" run s.yaml --html page.html --input page.html
  ends 2 "would overwrite" run s.yaml --html copy --input s.yaml --output copy
  nothing_changed
}

a_failed_write_keeps_the_old_page() {
  prepare
  (
    trap '' XFSZ
    ulimit -f 64
    ends 1 "cannot write 'page.html'" "$1" s.yaml --html page.html
    ends 1 '"passed": false' "$1" s.yaml --html page.html --json
  )
  nothing_changed
}

for command in run compare; do
  run_case the_page_changes_no_output_and_is_repeatable "$command"
  run_case a_bad_name_is_refused "$command"
  run_case a_failed_write_keeps_the_old_page "$command"
done
run_case a_refusal_comes_before_the_run
finish
