#!/usr/bin/env bash
# UDP on loopback. libfabric's only benchmark is a ping-pong, so it is set beside ours.
source tools/bench/groups/contest.sh
source tests/system/namespaces.sh
isolate "$@"

ip link set lo up
enter() { ENTER=(); }
SERVER=127.0.0.1
A_FLAGS=(-d udp --address "$SERVER")
B_FLAGS=("${A_FLAGS[@]}")

mprud_stream() { mprud_perf bw '.goodput_gbps * 1000' -s 1MiB "$@"; }
mprud_defaults() { mprud_perf bw '.goodput_gbps * 1000' "$@"; }
tcp_stream() { iperf3_stream "$@"; }

# For comparison: with --zerocopy, iperf3 sends a file's pages, and no bytes of its own memory.
tcp_copying() { iperf3_stream "$@"; }

mprud_1MiB_pong() { mprud_perf lat '8 * 1048576 / .latency_mean_us' -s 1MiB "$@"; }
rxd_1MiB_pong() {
  rxd 1048576 $((50 * LENGTH)) >"$WORK/time" && per_mebibyte <"$WORK/time"
}

mprud_64B_pong() { mprud_perf lat .latency_mean_us -s 64 "$@"; }
rxd_64B_pong() { rxd 64 $((20000 * LENGTH)); }

rxd() { FI_UDP_IFACE=lo fi_ping_pong 'udp;ofi_rxd' lo lo "$@"; }

entry mprud_defaults Mb/s CORES=2
entry mprud_stream Mb/s "CORES=2 -t "{8,2} "CORES=1 -t "{2,8}" --events"
entry tcp_stream Mb/s CORES={2,1}" --length 1M"{" --zerocopy",} "CORES=2 --length 128K"
entry tcp_copying Mb/s CORES={2,1}" --length 1M"
entry mprud_1MiB_pong Mb/s CORES=2 "CORES=1 --events"
entry rxd_1MiB_pong Mb/s CORES=2 "CORES=2 FI_OFI_RXD_MAX_UNACKED="{64,512} \
  "CORES=2 FI_OFI_RXD_MAX_UNACKED=64 FI_OFI_RXD_SPIN_COUNT=64"
entry mprud_64B_pong us CORES=2
entry rxd_64B_pong us CORES=2 "CORES=2 FI_OFI_RXD_SPIN_COUNT=1"

target mprud_stream tcp_stream '>=' 0.9
target mprud_stream tcp_copying '>=' 1.1
target mprud_defaults tcp_copying '>=' 1.1
target mprud_1MiB_pong rxd_1MiB_pong '>=' 5
target mprud_64B_pong rxd_64B_pong '<=' 0.7
contest
