#!/usr/bin/env bash
# Holds the built product to what each release has promised. If a case fails, mend the product: a
# release's folder never changes.
set -uo pipefail
source tests/system/cases.sh
source tests/promises/lists.sh

readonly TODAY=(-Ifrontends/include -Isim/app)

# still_offers LIST RELEASE
still_offers() {
  "list_$1" "$2" >"$WORK/today"
  [[ -s $2/$1.txt ]]
  if grep -vxFf "$WORK/today" "$2/$1.txt"; then fail "those are gone or have changed"; fi
}

# A program that needs a new function must not start with an old library.
no_symbol_joins_a_released_version() {
  list_symbols | grep -f <(sed -n 's/.*\(@@.*\)/\1$/p' "$1/symbols.txt") >"$WORK/today"
  if grep -vxFf "$1/symbols.txt" "$WORK/today"; then fail "put those in a new version node"; fi
}

libraries_export_nothing_else() {
  list_symbols >"$WORK/today"
  if grep -vE -e ' soname ' -e '^libmprud(_sim)?\.so mprud_[a-z_]+@@MPRUD_' \
    -e '^libmprud-fi\.so fi_prov_ini$' -e '^libmprud-verbs\.so (_?ibv|rdma)_' "$WORK/today"; then
    fail "those are internal"
  fi
}

# Prints a C program that declares the release's functions again, and prints its constants and the
# places of its fields. A struct without struct_size cannot grow.
survey_of() {
  cat <<'END'
#include <stdio.h>
#include <mprud/sim.h>
#define SHOW(value) printf("%s %lld\n", #value, (long long)(value));
END
  cat "$1"/mprud/*.h | cc -fpreprocessed -E -P -x c - 2>/dev/null | grep -v '^#' | awk '
    /^(const|int|mprud|uint|void).*\(/ { in_function = 1 }
    in_function { print; in_function = !/;/; next }
    /^typedef struct .* \{/ { type = $3; grows = 0; next }
    type && /^\}/ { if (!grows) shown = shown "SHOW(sizeof(" type "))\n"; type = "" }
    type && match($0, /[a-z_]+(\[[0-9]+\])?;|\*[a-z_]+\)\(/) {
      field = substr($0, RSTART, RLENGTH)
      gsub(/[^a-z_]/, "", field)
      grows += field == "struct_size"
      shown = shown "SHOW(offsetof(" type ", " field ")) SHOW(sizeof(((" type "*)0)->" field "))\n"
    }
    match($0, /MPRUD_[A-Z_]+ =/) { shown = shown "SHOW(" substr($0, RSTART, RLENGTH - 2) ")\n" }
    END { print "int main(void) {\n" shown "}" }'
}

headers_keep_every_function_field_and_constant() {
  survey_of "$1" >"$WORK/survey.c"
  cc -I"$1" "$WORK/survey.c" -o "$WORK/then"
  cc "${TODAY[@]}" "$WORK/survey.c" -o "$WORK/now"
  "$WORK/then" | grep -x 'offsetof(mprud_event, value) 32' >/dev/null
  diff <("$WORK/then") <("$WORK/now")
}

# runs_unchanged PROGRAM LIBRARY RELEASE: as it was built then, and from its source.
runs_unchanged() {
  local flags=(-std=c99 -Wall -Wextra -Wno-missing-field-initializers -Werror "$3/$1.c")
  ln -s "$PWD/tools/$2.so" "$WORK/$2.so.1"
  cc "${flags[@]}" -I"$3" "$WORK/$2.so.1" -o "$WORK/$1"
  LD_LIBRARY_PATH=$WORK timeout 120 "$WORK/$1"
  cc "${flags[@]}" "${TODAY[@]}" -fsyntax-only
}

cpp_source_still_compiles() { c++ -std=c++20 -fsyntax-only "${TODAY[@]}" "$1/wrapper.cpp"; }

# Values are checked before a stray flag is refused, so nothing has to run.
command_lines_are_still_understood() {
  local words
  while read -ra words; do
    if "tools/${words[0]}" "${words[@]:1}" --stray >"$WORK/output.log" 2>&1; then fail "it ran"; fi
    grep -q 'argument was not expected: --stray;' "$WORK/output.log" || fail "${words[*]}"
  done < <(grep '^mprud' "$1/command-lines.txt")
}

scenarios_pass_with_no_warning() {
  local scenario
  for scenario in "$1"/scenarios/*.yaml; do
    tools/mprud-sim run "$scenario" >"$WORK/summary.log" 2>"$WORK/warnings.log" || fail "$scenario"
    [[ ! -s $WORK/warnings.log ]] || fail "$scenario"
  done
}

run_case libraries_export_nothing_else
for release in tests/promises/*.*.*/; do
  release=${release%/}
  for list in "${LISTS[@]}"; do run_case still_offers "$list" "$release"; done
  run_case no_symbol_joins_a_released_version "$release"
  run_case headers_keep_every_function_field_and_constant "$release"
  run_case runs_unchanged program libmprud "$release"
  run_case runs_unchanged peer libmprud "$release"
  run_case runs_unchanged simulated libmprud_sim "$release"
  run_case cpp_source_still_compiles "$release"
  run_case command_lines_are_still_understood "$release"
  run_case scenarios_pass_with_no_warning "$release"
done
finish
