#!/usr/bin/env bash
# The provider on real ibverbs, in the Soft-RoCE guest: the cases in which the device matters.
set -euo pipefail
[[ ${1-} == in-guest ]] || GUEST_SECONDS=280 exec tests/system/guest/run "$0" in-guest

MPRUD_DEVICE=rxe_a0 MPRUD_ADDRESS=10.77.0.1 TEST_TMPDIR=$TMPDIR \
  exec tests/system/libfabric/provider_test \
  --gtest_filter='*.ArriveWhole*:*.Truncation*:Counters.Show*:Rma.WritesAndReads*:Rma.AWriteWithData*:Pages.*:Pinning.*:LongInject.Keeps*'
