#!/usr/bin/env bash
# Debian's verbs and uDAPL programs over UDP, between two network namespaces.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
source tests/system/verbs/programs.sh
isolate "$@"

A_DEVICE=udp
B_DEVICE=udp

lists_a_device() {
  start a client ibv_devinfo -v
  wait $!
  grep -q 'hca_id:.*mprud0' "$WORK/client.log"
  grep -q PORT_ACTIVE "$WORK/client.log"
}

# pingpong PROGRAM [ARGUMENT]...: the server tells of wrong data, but succeeds all the same.
pingpong() {
  run_both "$@" -c -g 0 -n 50 -s 20000
  ! grep 'invalid data' "$WORK/server.log" || fail "the data was wrong"
  crossed client server $((50 * 20000))
  crossed server client $((50 * 20000))
}

# Its 16 queue pairs each begin with a message of the client's.
shared_pingpong() {
  run_both ibv_srq_pingpong -c -g 0 -n 100 -s 20000
  ! grep 'invalid data' "$WORK/server.log" || fail "the data was wrong"
  expect server '.bytes_received >= 100 * 20000'
}

datagram_pingpong() {
  run_both ibv_ud_pingpong -c -g 0 -n 50 -s 4096
  expect client '.bytes_received >= 50 * 4096'
}

# managed BYTES SERVER... -- CLIENT...: the client sends at least so much.
managed() {
  local bytes=$1 server=()
  shift
  while [[ $1 != -- ]]; do server+=("$1") && shift; done
  start_server "${server[@]}"
  start_client "${@:2}" "$SERVER"
  finish_both
  expect client ".bytes_sent >= $bytes"
}

# qperf_from HOST ARGUMENT...: without the connection manager it passes no GID, so needs one host.
qperf_from() {
  start_server qperf
  start "$1" client qperf "$SERVER" -t 1 "${@:2}" quit
  sender=$!
  finish_both
  grep -E '(latency|bw) *= *[1-9]' "$WORK/client.log"
}

# ucx TEST BYTES [ARGUMENT]...
ucx() {
  export UCX_TLS=rc_v
  run_both ucx_perftest -t "$1" -s "$2" -n 20 -w 1 "${@:3}"
  expect client ".bytes_sent >= 20 * $2"
}

# perftest FROM TO BYTES PROGRAM [ARGUMENT]...: of 100 iterations.
perftest() {
  run_both "${@:4}" -F -n 100
  crossed "$1" "$2" $((100 * $3))
}

# uDAPL's own provider, which connects through a socket and then uses verbs.
udapl() {
  export DAT_OVERRIDE=$PWD/tools/adapters/verbs/dat.conf
  start_server dtest -P mprud -b 32768 -B 20 "$@" -s
  start_client dtest -P mprud -b 32768 -B 20 "$@" -h "$SERVER"
  finish_both
  grep -q 'Test Complete. PASSED' "$WORK/client.log"
  grep -q 'Test Complete. PASSED' "$WORK/server.log"
  expect client '.bytes_sent >= 20 * 32768'
  crossed client server "$(jq .bytes_sent "$WORK/client.json")"
}

# said WORDS: the client has failed, with one line of the library's.
said() {
  ! wait "$sender" || fail "the client succeeded"
  [[ $(grep -c '^mprud: ' "$WORK/client.log") == 1 ]] || fail "the library did not say one line"
  grep -q "^mprud: .*$1" "$WORK/client.log"
}

# refuses WORDS PROGRAM [ARGUMENT]...
refuses() {
  start_client "${@:2}" "$SERVER"
  said "does not support .*$1"
}

manages_with_a_key() {
  export MPRUD_KEY=sesame
  managed 100000 rping -s -C 10 -S 10000 -V -- rping -c -C 10 -S 10000 -V -a
  on a env -u XML_OUTPUT_FILE -u TESTBRIDGE_TEST_ONLY tests/system/verbs/calls_test \
    --gtest_filter='Manager.*' >"$WORK/test.log"
  grep -q 'PASSED.* [1-9][0-9]* tests' "$WORK/test.log"
}

# keys_differ SERVER'S CLIENT'S: the server goes on to serve a client that has its key.
keys_differ() {
  MPRUD_KEY=$1 start_server rping -s -C 1
  MPRUD_KEY=$2 start_client rping -c -C 1 -a "$SERVER"
  said 'rdma_cm_id has another key'
  MPRUD_KEY=$1 start_client rping -c -C 1 -a "$SERVER"
  wait "$sender"
  wait "$receiver"
}

names_a_wrong_device() {
  A_DEVICE=absent0
  start_client ibv_rc_pingpong "$SERVER"
  said absent0
}

asks_for_a_gid_between_hosts() {
  start_server ibv_rc_pingpong -e
  start_client ibv_rc_pingpong -e "$SERVER"
  said 'gave no GID'
}

# perftest asks for relaxed ordering, which is no promise not to look.
copies_writes_in() {
  run_both ib_write_bw -F -n 20 -s 1000000
  expect server '.chunks_in_place == 0 and .chunks_copied > 0'
}

# marks DSCP ARGUMENT...: every large datagram has it, in both directions.
marks() {
  on b nft "table ip marks {
    chain in { type filter hook input priority 0; udp length > 1000 ip dscp != $1 counter; }
    chain out { type filter hook output priority 0; udp length > 1000 ip dscp != $1 counter; }; }"
  run_both ib_write_bw -F -b -n 20 "${@:2}"
  crossed client server $((20 * 65536))
  [[ $(on b nft list table ip marks | grep -c 'counter packets 0 ') == 2 ]] ||
    fail "some datagrams had another DSCP"
  on b nft delete table ip marks
}

# Each host has docker0 and no default route. Its first address is on a network of its own.
finds_an_address() {
  local host n=0
  make_hosts a b
  for host in a b; do
    cable 1500 "$host" docker0 172.17.0.1/16 "$host" veth0 172.17.0.2/16
    cable 1500 "$host" eth0 "10.$((++n)).0.1/24" "$host" veth1 "172.18.0.$n/16"
  done
  cable 1500 a eth1 10.9.0.1/24 b eth1 10.9.0.2/24
  await_links a
  await_links b
  SERVER=10.9.0.2
  run_both env -u MPRUD_ADDRESS ibv_rc_pingpong -c -g 0 -n 5 -s 20000
  crossed client server $((5 * 20000))
}

# On new links, whose counters start at zero.
loss_and_a_cut() {
  four_paths 4200
  lose 1 2
  write_through black_hole 0
  expect client '.retransmissions > 0'
}

# perftest checks no payload. Both queue pairs are on one host, whose loopback has four paths.
every_byte_through_loss_and_a_cut() {
  make_hosts c
  on c ip link set lo mtu 4200 gso_max_segs 1
  on c nft "table ip faults { chain arriving { type filter hook prerouting priority 0;
    ip daddr 127.0.0.1 quota over 100 kbytes counter drop; numgen random mod 100 < 2 drop; }; }"
  on c env -u XML_OUTPUT_FILE -u TESTBRIDGE_TEST_ONLY MPRUD_COUNTERS="$WORK/both.json" \
    RIG_ADDRESSES=127.0.0.1,127.0.0.2,127.0.0.3,127.0.0.4 \
    tests/system/verbs/calls_test --gtest_filter="*EveryByteOf$1*" >"$WORK/test.log"
  grep -q 'PASSED.* 1 test' "$WORK/test.log"
  expect both '.retransmissions > 0'
  on c nft list ruleset | grep 'counter packets [1-9]' >/dev/null
}

four_paths 4200
run_case lists_a_device
run_case pingpong ibv_rc_pingpong
run_case pingpong ibv_rc_pingpong --events
run_case pingpong ibv_rc_pingpong --new_send
run_case shared_pingpong
run_case datagram_pingpong
run_case managed 100000 rping -s -C 10 -S 10000 -V -- rping -c -C 10 -S 10000 -V -a
run_case managed 100000 rping -s -C 10 -S 10000 -V -q -- rping -c -C 10 -S 10000 -V -q -a
run_case managed 40000 ucmatose -c 4 -C 10 -S 1000 -m -- ucmatose -c 4 -C 10 -S 1000 -m -s
run_case managed 16 rdma_server -s 0.0.0.0 -- rdma_client -s
run_case managed $((100 * 65536)) ib_write_bw -R -F -n 100 -- ib_write_bw -R -F -n 100
run_case perftest client server 65536 ib_send_bw --use-srq
run_case qperf_from b rc_lat
run_case qperf_from a -cm1 rc_rdma_write_bw
run_case ucx tag_lat 8
run_case ucx tag_bw 1000000
run_case ucx ucp_fadd 8
run_case ucx tag_sync_lat 9000 -E sleep
run_case perftest client server 65536 ib_send_bw
run_case perftest client server 65536 ib_write_bw
run_case perftest client server $((100 * 64)) ib_write_bw -b -q 100 -l 4 -s 64 -N
run_case perftest client server $((1000 * 64)) ib_write_bw -q 1000 -t 4 -s 64 -N
run_case perftest server client 65536 ib_read_bw
run_case perftest server client 64 ib_read_bw --events -Q 1 -s 64
run_case perftest server client 2 ib_write_lat
run_case perftest server client 8 ib_atomic_bw
run_case copies_writes_in
run_case marks 26 --tclass 106
run_case marks 40 --sl 5
run_case udapl
run_case udapl -W -D -b 4096
run_case refuses RC ibv_uc_pingpong
run_case refuses RDMA_PS_UDP udaddy -s
run_case manages_with_a_key
run_case keys_differ one other
run_case keys_differ one ''
run_case keys_differ '' one
run_case names_a_wrong_device
run_case asks_for_a_gid_between_hosts
run_case finds_an_address
run_case loss_and_a_cut
run_case every_byte_through_loss_and_a_cut AStream
run_case every_byte_through_loss_and_a_cut WritesThatOverlap
finish
