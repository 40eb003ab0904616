#!/usr/bin/env bash
# The simulator says so when its address space is used up, whichever allocator it links.
set -u
ulimit -v 500000
said=$(tools/mprud-sim run sim/scenarios/clean.yaml \
  --set 'fabric={kind: fat-tree, k: 16}' --set 'workload=[{pattern: permutation, size: 1}]' 2>&1)
status=$?
echo "exit status $status: $said"
[[ $status == 1 && $said == "mprud-sim: out of memory; "* ]]
