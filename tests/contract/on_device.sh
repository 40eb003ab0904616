#!/usr/bin/env bash
# on_device.sh KIND [RUNNER]...: runs the contract on one kind of device, by way of a runner such as
# the guest's, and fails unless each of that kind's cases ran there and passed.
set -euo pipefail
kind=$1
shift
contract=(env "CONTRACT_DEVICES=$kind" tests/contract/contract_test)
log=$TEST_TMPDIR/log

listed=$("${contract[@]}" --gtest_list_tests | grep -c "/$kind ") || true
"$@" "${contract[@]}" --gtest_color=no | tee "$log"
passed=$(grep -c "^\[ *OK \] .*/$kind " "$log") || true
echo "$passed of $listed cases passed on $kind"
((listed > 0 && passed == listed))
