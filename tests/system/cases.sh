# shellcheck shell=bash
# A small harness for tests in bash. Each case runs in a subshell and a folder of its own, and stops
# at the first command that fails. --test_filter takes a pattern for their names.

PATH=$PATH:/usr/sbin:/sbin
results=()
failures=0

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# run_case FUNCTION [ARGUMENT]...
run_case() {
  local name="$*" start=$SECONDS status verdict=
  # shellcheck disable=SC2053 # It is a pattern.
  [[ $name == ${TESTBRIDGE_TEST_ONLY:-*} ]] || return 0
  echo "[ RUN    ] $name"
  WORK=$(mktemp -d -p "${TEST_TMPDIR:-${TMPDIR:-/tmp}}")
  (
    set -eE
    trap 'echo "FAILED: $BASH_COMMAND" >&2' ERR
    # shellcheck disable=SC2046 # One word for each job.
    trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
    "$@"
  )
  status=$?
  if ((status == 0)); then
    echo "[     OK ] $name ($((SECONDS - start)) s)"
  else
    tail -v -n 200 "$WORK"/*.{json,log} 2>/dev/null
    echo "[ FAILED ] $name"
    verdict='<failure message="see the log"/>'
    ((++failures))
  fi
  results+=("<testcase name=\"$name\" time=\"$((SECONDS - start))\">$verdict</testcase>")
  rm -rf "$WORK"
}

# Tells Bazel of each case. As a test's last command, it gives the test's status.
finish() {
  printf '%s\n' "<testsuites><testsuite name=\"${0##*/}\">" "${results[@]}" \
    "</testsuite></testsuites>" >"${XML_OUTPUT_FILE:-/dev/null}"
  echo "$((${#results[@]} - failures)) of ${#results[@]} cases passed"
  ((${#results[@]} > 0 && failures == 0))
}

# holds NAME FILTER: whether jq's filter is true of $WORK/NAME.json.
holds() { [[ $(jq "$2" "$WORK/$1.json") == true ]]; }

# expect NAME FILTER
expect() { holds "$@" || fail "the JSON of the $1 does not have: $2"; }
