#!/bin/sh
# A packet that lands in place costs at most 1,000 instructions, in an optimized build.
set -e
export MPRUD_BENCH=tools/mprud-bench
tools/bench/instructions stream --placement scatter
tools/bench/instructions stream --placement reverse
