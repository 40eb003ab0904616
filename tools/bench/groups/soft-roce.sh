#!/usr/bin/env bash
# Soft-RoCE in the emulated guest. Every program gets the same one link, from rxe_a0 to rxe_b0.
# libfabric's only benchmark is a ping-pong, so it is set beside ours.
source tools/bench/groups/contest.sh

enter() { ENTER=(); }
SERVER=10.77.0.2
A_FLAGS=(-d rxe_a0 --address 10.77.0.1 --peer-timeout 30s)
B_FLAGS=(-d rxe_b0 --address "$SERVER" --peer-timeout 30s)
LENGTH=$((2 * LENGTH))  # It moves only a few messages a second.
MESSAGES=$((6 * LENGTH))
readonly IPV4_GID=1
ulimit -l unlimited
mkdir -p /dev/shm && mount -t tmpfs tmpfs /dev/shm  # UCX needs it, even for ud_v.

# lossy COMMAND...: 1% of packets are lost in each direction.
lossy() {
  local status=0
  printf 'qdisc replace dev %s root netem limit 100000 loss 1%%\n' a0 b0 | tc -batch - || return
  "$@" || status=1
  printf 'qdisc delete dev %s root\n' a0 b0 | tc -batch - && return "$status"
}

# send_bw SIDE FLAG...: prints that side's average in Mb/s.
send_bw() {
  local flags=(-x "$IPV4_GID" -p "$PORT" -F --noPeak "${@:2}")
  serve ib_send_bw -d rxe_b0 "${flags[@]}" && ask ib_send_bw -d rxe_a0 "${flags[@]}" "$SERVER" &&
    awk '$1 ~ /^[0-9]+$/ && NF == 5 { print $4 * 8 * 1.048576 }' "$WORK/$1.out"
}

mprud_stream() { mprud_perf bw '.goodput_gbps * 1000' -s 1MiB "$@"; }

# Only what arrives counts. It leaves out the first and last second.
raw_ud_stream() { send_bw server -c UD -s 4096 -D $((LENGTH + 2)) -f 1 "$@"; }

# With its check of the destination GID, UCX takes no datagram here.
ucx_stream() {
  local -x UCX_TLS=ud_v UCX_IB_GID_INDEX=$IPV4_GID UCX_UD_VERBS_ETH_DGID_CHECK=n
  serve env UCX_NET_DEVICES=rxe_b0:1 ucx_perftest -p "$PORT" &&
    ask env UCX_NET_DEVICES=rxe_a0:1 ucx_perftest "$SERVER" -p "$PORT" -t tag_bw -s 1048576 \
      -n "$MESSAGES" -w 2 "$@" &&
    awk '$1 == "Final:" { print $7 * 8 * 1.048576 }' "$WORK/client.out"
}

mprud_1MiB_pong() { mprud_perf lat '8 * 1048576 / .latency_mean_us' -s 1MiB "$@"; }
rxd_1MiB_pong() {
  FI_VERBS_GID_IDX=$IPV4_GID fi_ping_pong 'verbs;ofi_rxd' rxe_{a,b}0-dgram 1048576 \
    $((MESSAGES / 4)) >"$WORK/time" && per_mebibyte <"$WORK/time"
}

mprud_lossy() { lossy mprud_stream "$@"; }
rc_lossy() { lossy send_bw client -c RC -s 1048576 -n $((MESSAGES / 2)) "$@"; }

entry mprud_stream Mb/s "CORES=2 -t "{4,16}" --paths 1 --events" "CORES=2 -t 16 --paths 1"
entry raw_ud_stream Mb/s "CORES=2 -t 512 -r 2048 -l 64 -Q 64" "CORES=2 -t 128 -l 16 -Q 16"
entry ucx_stream Mb/s "CORES=2 -O 4" "CORES=2 UCX_RNDV_THRESH=inf -O 4" \
  "CORES=2 UCX_UD_VERBS_TIMER_TICK=100ms -O 4"
entry mprud_1MiB_pong Mb/s "CORES=2 --paths 1"{," --events"}
entry rxd_1MiB_pong Mb/s "CORES=2 FI_OFI_RXD_MAX_UNACKED="{512,16} CORES=2
entry mprud_lossy Mb/s "CORES=2 -t "{4,16}" --paths 1 --events" "CORES=2 -t 16 --paths 1"
entry rc_lossy Mb/s "CORES=2 -t 4 -u "{14,10,8} "CORES=2 -t 4 -u 14 --events"

target mprud_stream raw_ud_stream '>=' 0.8
target mprud_stream ucx_stream '>' 1
target mprud_1MiB_pong rxd_1MiB_pong '>' 1
target mprud_lossy rc_lossy '>=' 3
contest
