#!/usr/bin/env bash
# Installs the package with pip, and runs each file of tests on that, over UDP on loopback.
set -uo pipefail
source tests/system/cases.sh

# Debian's own, which has NumPy.
readonly PYTHON=/usr/bin/python3
export PYTHONPATH=$TEST_TMPDIR/packages:$PWD/tests/python PYTHONDONTWRITEBYTECODE=1
export MPRUD_DEVICE=udp MPRUD_ADDRESS=127.0.0.1 OPENBLAS_NUM_THREADS=1

install_with() {
  "$PYTHON" -m pip --isolated install --quiet --no-index --no-cache-dir --no-compile \
    --target "$TEST_TMPDIR/packages" --config-settings "library=$1" ./frontends/python
}

pip_names_a_missing_library() {
  if install_with /absent/libmprud.so.1 2>"$WORK/pip.log"; then fail "it installed"; fi
  grep 'mprud: /absent/libmprud.so.1: cannot open' "$WORK/pip.log"
}

passes() { timeout 250 "$PYTHON" -W error -m unittest "$1"; }

install_with "$PWD/tools/libmprud.so" || exit
run_case pip_names_a_missing_library
for file in tests/python/*_test.py; do run_case passes "$(basename "$file" .py)"; done
finish
