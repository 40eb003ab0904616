#!/usr/bin/env bash
# Holds the built product to the two promises of docs/compatibility.md. If a case fails, mend the
# product: what a release's folder holds never changes.
set -uo pipefail
source tests/system/cases.sh
source tests/promises/lists.sh

readonly TODAY=(-Ifrontends/include -Isim/app)
readonly LAST=tests/promises/0.1.0

# build_on LIBRARY COMPILER ARGUMENT...: makes $WORK/program.
build_on() {
  ln -s "$PWD/tools/$1.so" "$WORK/$1.so.1"
  "${@:2}" "$WORK/$1.so.1" -Wl,-rpath,"$WORK" -pthread -o "$WORK/program"
}

# c_program_runs PROGRAM LIBRARY: as it was built then, and it still compiles.
c_program_runs() {
  local flags=(-std=c99 -Wall -Wextra -Wno-missing-field-initializers -Werror "$LAST/$1.c")
  build_on "$2" cc "${flags[@]}" -I"$LAST"
  timeout 120 "$WORK/program"
  cc "${flags[@]}" "${TODAY[@]}" -fsyntax-only
}

# cpp_example_runs EXAMPLE LIBRARY [FLAG]...
cpp_example_runs() {
  build_on "$2" c++ -std=c++20 "${TODAY[@]}" "$LAST/examples/$1.cpp" "${@:3}"
  env -u XML_OUTPUT_FILE -u TESTBRIDGE_TEST_ONLY timeout 120 "$WORK/program"
}

read_file_example_copies() {
  local address
  build_on libmprud c++ -std=c++20 "${TODAY[@]}" "$LAST/examples/read_file.cpp"
  mkfifo "$WORK/address"
  timeout 120 "$WORK/program" serve "$WORK/program" >"$WORK/address" &
  read -r address <"$WORK/address"
  timeout 120 "$WORK/program" fetch "$address" | cmp - "$WORK/program"
  wait $!
}

cpp_source_still_compiles() { c++ -std=c++20 -fsyntax-only "${TODAY[@]}" "$LAST/wrapper.cpp"; }

# Values are checked before a stray flag is refused, so nothing has to run.
command_lines_are_still_understood() {
  local words
  while read -ra words; do
    if "tools/${words[0]}" "${words[@]:1}" --stray >"$WORK/output.log" 2>&1; then fail "it ran"; fi
    grep -q 'argument was not expected: --stray;' "$WORK/output.log" || fail "${words[*]}"
  done < <(grep '^mprud' "$LAST/command-lines.txt")
}

scenarios_pass_with_no_warning() {
  local scenario
  for scenario in "$1"/scenarios/*.yaml; do
    tools/mprud-sim run "$scenario" >"$WORK/summary.log" 2>"$WORK/warnings.log" || fail "$scenario"
    [[ ! -s $WORK/warnings.log ]] || fail "$scenario"
  done
}

reports_keep_their_keys() {
  list_json "$1" >"$WORK/today"
  [[ -s $1/json.txt ]]
  if grep -vxFf "$WORK/today" "$1/json.txt"; then fail "those are gone or have changed"; fi
}

# exports_only LIBRARY PATTERN: so that no program comes to rely on anything else.
exports_only() {
  nm --dynamic --defined-only "tools/$1" | awk '$2 != "A" { print $3 }' >"$WORK/today"
  if grep -vE "$2" "$WORK/today"; then fail "those are internal"; fi
}

run_case exports_only libmprud.so ^mprud_
run_case exports_only libmprud_sim.so ^mprud_
run_case exports_only libmprud-fi.so '^fi_prov_ini$'
run_case exports_only libmprud-verbs.so '^((_?ibv|rdma)_.*|rsocket|dlopen|dlvsym|uct_ib_device_is_accessible)$'
for program in program peer examples/hello; do run_case c_program_runs "$program" libmprud; done
run_case c_program_runs simulated libmprud_sim
run_case cpp_example_runs key_value libmprud
run_case cpp_example_runs upload_test libmprud_sim -lgtest_main -lgtest
run_case read_file_example_copies
run_case cpp_source_still_compiles
run_case command_lines_are_still_understood
for release in tests/promises/*.*.*; do
  run_case scenarios_pass_with_no_warning "$release"
  run_case reports_keep_their_keys "$release"
done
finish
