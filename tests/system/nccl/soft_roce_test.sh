#!/usr/bin/env bash
# The plugin on real ibverbs, in the Soft-RoCE guest: the cases in which the device matters.
set -euo pipefail
[[ ${1-} == in-guest ]] || GUEST_SECONDS=280 exec tests/system/guest/run "$0" in-guest

SOFT_ROCE=1 TEST_TMPDIR=$TMPDIR exec tests/system/nccl/plugin_test \
  --gtest_filter='*.Describes*:*OnABadNetwork:*WithoutTheRemedy:*DeadNic*'
