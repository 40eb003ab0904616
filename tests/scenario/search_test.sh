#!/bin/sh
# Runs a fixed range of random scenarios. Each failure is kept with the test's outputs.
exec tools/mprud-sim search --seeds "$1" --out "${TEST_UNDECLARED_OUTPUTS_DIR:-$TEST_TMPDIR}"
