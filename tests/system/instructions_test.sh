#!/bin/bash
# No instruction count rises more than 5% above the one in docs/performance.md, in an optimized build.
set -euo pipefail
export MPRUD_BENCH=tools/mprud-bench

for arguments in stream "stream --placement reverse" messages; do
  recorded=$(grep -F "| \`$arguments\` |" docs/performance.md | grep -oE '[0-9]+' | head -n 1)
  # shellcheck disable=SC2086 # They are several words.
  LIMIT=$((recorded * 105 / 100)) tools/bench/instructions $arguments
done
