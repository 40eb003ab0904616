#!/usr/bin/env bash
# Four paths of 100 Mb/s between two namespaces, at MTU 1500. A stall is the receiving program's
# longest wait for data, in a run where a path starts to drop everything and nobody is told.
source tools/bench/groups/contest.sh
source tests/system/namespaces.sh
isolate "$@"

[[ -e /proc/sys/net/mptcp ]] || fail "this kernel has no MPTCP"

# Made anew for each run, so that the kernel remembers nothing of the last. STALE is how many
# timeouts MPTCP takes to leave a subflow, and RTO_MIN is TCP's shortest.
network() {
  local n host
  four_paths 1500
  for n in 0 1 2 3; do
    on a tc qdisc add dev "a$n" root tbf rate 100mbit burst 32kb limit 256kb &&
      on a ip route replace "10.77.$n.0/24" dev "a$n" src "10.77.$n.1" rto_min "${RTO_MIN:-200ms}" &&
      { ((n == 0)) || on b ip mptcp endpoint add "10.77.$n.2" dev "b$n" signal; } || return
  done
  for host in a b; do
    on "$host" ip mptcp limits set subflows 4 add_addr_accepted 4 &&
      on "$host" sh -c "echo ${STALE:-4} >/proc/sys/net/mptcp/stale_loss_cnt" || return
  done
}

# A cut of a path that was never used would prove nothing.
all_paths_carried() {
  on a ip -json -statistics link show type veth |
    jq --exit-status 'all(.[]; .stats64.tx.bytes > 1e6)' >/dev/null ||
    fail "a path carried no data"
}

cut_a_path() {
  local host
  sleep 1.5 && all_paths_carried
  for host in b a; do
    on "$host" nft "table inet cut { chain arriving {
      type filter hook prerouting priority 0; iifname ${host}2 drop; }; }" || return
  done
}

mprud_goodput() {
  network && mprud_perf bw '.goodput_gbps * 1000' -s 1MiB -t 4 "$@" && all_paths_carried
}

mptcp_goodput() { network && WRAP=mptcpize iperf3_stream "$@" && all_paths_carried; }

mprud_stall() {
  network && LENGTH=$((LENGTH + 2)) MEANWHILE=cut_a_path \
    mprud_perf bw '.longest_gap_us / 1000' -s 16K "$@"
}

mptcp_stall() {
  network &&
    serve tools/bench/groups/mptcp-gaps "$PORT" --seconds $((LENGTH + 2)) &&
    MEANWHILE=cut_a_path ask tools/bench/groups/mptcp-gaps "$PORT" --server "$SERVER" "$@" &&
    cat "$WORK/server.out"
}

entry mprud_goodput Mb/s "--paths 4 --events" "--paths 4"
entry mptcp_goodput Mb/s "--congestion "{cubic,reno,bbr}
entry mprud_stall ms "--paths 4 -t "{8,32}{" --events",}
entry mptcp_stall ms "STALE=1 RTO_MIN=5ms --congestion "{cubic,bbr}{," --buffer 131072"} \
  "STALE=4 RTO_MIN=200ms"

target mprud_goodput mptcp_goodput '>=' 0.95
target mprud_stall mptcp_stall '<' 1
contest
