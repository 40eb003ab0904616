#!/usr/bin/env bash
# The simulator says so when its address space is used up, whichever allocator it links.
set -u
ulimit -v 300000
large=(sim/scenarios/clean.yaml --set 'fabric={kind: fat-tree, k: 16}'
  --set 'workload=[{pattern: permutation, size: 1}]')

# says PATTERN ARGUMENT...
says() {
  local pattern=$1 said status
  shift
  said=$(tools/mprud-sim "$@" 2>&1)
  status=$?
  echo "exit status $status: $said"
  # shellcheck disable=SC2053 # It is a pattern.
  [[ $status == 1 && $said == $pattern ]] || exit 1
}

says 'mprud-sim: out of memory; *, or set payload: none' run "${large[@]}"
says 'mprud-sim: out of memory; ask for less work at a time' run "${large[@]}" --set payload=none
says '*{*"passed": false,*"error": "out of memory; *}' run "${large[@]}" --json
says '{*"the simulator ran out of memory; *}' sweep "${large[@]}" --vary seed=1 --json
