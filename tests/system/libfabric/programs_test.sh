#!/usr/bin/env bash
# Debian's libfabric tools, Open MPI and NetPIPE over the provider, between network namespaces.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

export FI_PROVIDER_PATH=$PWD/tools FI_PROVIDER=mprud MPRUD_DEVICE=udp
# A starved machine must not pass for a dead peer.
export FI_MPRUD_PEER_TIMEOUT_MS=30000

# expect_counters ENDPOINTS FILTER: that many have reported, and the filter is true of each.
expect_counters() {
  jq --slurp . "$WORK/counters" >"$WORK/endpoints.json"
  expect endpoints "length == $1 and all(.adapter == \"libfabric\" and ($2))"
}

provider_is_listed() {
  env -u FI_PROVIDER fi_info --list | grep -x 'mprud:'
  fi_info -p mprud -t FI_EP_RDM -c 'FI_TAGGED|FI_RMA|FI_ATOMIC' | grep -x 'provider: mprud'
  if FI_LOG_LEVEL=info fi_info -p mprud -c FI_TRIGGER &>"$WORK/info.log"; then
    fail "triggered operations are offered"
  fi
  grep 'cannot offer the caps' "$WORK/info.log"
}

# pingpong MODE
pingpong() {
  local server command=(timeout -k 5 "$LIMIT_SECONDS"
    fi_pingpong -p mprud -e rdm -c -S all -I 2 -m "$1")
  export MPRUD_COUNTERS=$WORK/counters
  four_paths 4200
  enter b
  MPRUD_ADDRESS=${B_FLAGS[-1]} "${ENTER[@]}" "${command[@]}" >"$WORK/server.log" 2>&1 &
  server=$!
  until [[ -n $(on b ss -Hlt) ]]; do
    kill -0 "$server"
    sleep 0.1
  done
  MPRUD_ADDRESS=${A_FLAGS[-1]} on a "${command[@]}" "$SERVER" >"$WORK/client.log" 2>&1
  wait "$server"
  grep -E '^0 +2 +=2 ' "$WORK/client.log"
  grep -E '^6m +2 +=2 ' "$WORK/client.log"
  # The sizes are each 2^n and 1.5 * 2^n up to 6 MiB, which come to 20 MiB.
  expect_counters 2 '.bytes_received > 39 * 1048576 and .chunks_in_place > 4 * .chunks_copied'
}

# Hosts h1 to h4, on five switches. Path N is 10.77.N.0/24, and mpirun has 10.77.4.0/24 to itself.
make_cluster() {
  local n host
  make_hosts h1 h2 h3 h4
  ip link set lo up
  for n in 0 1 2 3 4; do
    ip link add "switch$n" up type bridge
    for host in 1 2 3 4; do
      ip link add "h$host-$n" up mtu 4200 master "switch$n" \
        type veth peer name "path$n" netns "h$host" mtu 4200
      plug "h$host" "path$n" "10.77.$n.$host/24"
    done
  done
  ip address add 10.77.4.254/24 dev switch4
  for host in 1 2 3 4; do await_links "h$host"; done
}

# harm N [CONDITION]: every host drops, and counts, such datagrams of path N.
harm() {
  local host
  for host in h1 h2 h3 h4; do
    on "$host" ip link set "path$1" gso_max_segs 1
    on "$host" nft "table inet faults { chain path$1 { type filter hook prerouting priority 0;
      iifname path$1 meta l4proto udp ${2-} counter drop; }; }"
  done
}

heal() {
  local host
  for host in h1 h2 h3 h4; do on "$host" nft flush ruleset; done
}

has_dropped() {
  local host
  for host in h1 h2 h3 h4; do
    on "$host" nft list chain inet faults "path$1"
  done | grep 'packets [1-9]' >/dev/null
}

# start_job HOSTS PROGRAM...: one rank on each. Open MPI has no other way to move data.
start_job() {
  export MPRUD_COUNTERS=$WORK/counters
  # Its sockets are made in TMPDIR, and their names must be short.
  TMPDIR=/run/netns timeout -k 5 "$LIMIT_SECONDS" mpirun.openmpi --allow-run-as-root \
    --host "$1" --bind-to none --mca mpi_yield_when_idle 1 \
    --mca plm_rsh_agent "$PWD/tests/system/libfabric/enter-host" --mca plm_rsh_no_tree_spawn 1 \
    --mca routed direct --mca oob_tcp_if_include 10.77.4.0/24 --mca btl self \
    --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include mprud --mca osc pt2pt \
    "${@:2}" </dev/null >"$WORK/job.log" 2>&1 &
  job=$!
}

finish_job() {
  wait "$job"
  if grep '^mprud:' "$WORK/job.log"; then fail "the provider complained"; fi
}

rounds() { grep -c '^round .* is right on 4 ranks' "$WORK/job.log" || true; }

# await TEST...: while the job runs.
await() {
  until "$@"; do
    kill -0 "$job" 2>/dev/null || fail "the job ended before: $*"
    sleep 0.1
  done
}

has_done() { (($(rounds) >= $1)); }

four_ranks_through_loss_and_a_cut() {
  mpicc.openmpi -O2 -Wall -Wextra -Werror tests/system/libfabric/exercise.c -o "$WORK/exercise"
  heal
  harm 1 'numgen random mod 100 < 2'
  start_job h1,h2,h3,h4 "$WORK/exercise" "$WORK/stop"
  await has_done 1
  harm 2
  await has_dropped 1
  await has_dropped 2
  await has_done $(($(rounds) + 2))
  touch "$WORK/stop"
  finish_job
  echo "  $(rounds) rounds"
  # In a round, each rank gets at least ten messages of 512 KiB from the others.
  expect_counters 4 ".bytes_received > $(rounds) * 10 * 524288 and .retransmissions > 0"
}

netpipe_integrity_through_loss_and_a_cut() {
  heal
  harm 1 'numgen random mod 100 < 2'
  harm 2
  start_job h1,h2 NPopenmpi -i -n 3 -u 1048576 -o "$WORK/netpipe.out"
  finish_job
  grep -E ' 786433 bytes .* Integrity check passed' "$WORK/job.log"
  if grep -i 'check failed' "$WORK/job.log"; then fail "NetPIPE found wrong bytes"; fi
  expect_counters 2 '.bytes_received > 3 * 2 * 1048576'
}

many_requests_and_a_stopped_rank() {
  mpicc.openmpi -O2 -Wall -Wextra -Werror tests/system/libfabric/requests.c -o "$WORK/requests"
  heal
  FI_MPRUD_PEER_TIMEOUT_MS=2000 start_job h1,h2 "$WORK/requests" 20000 8 3
  finish_job
  grep -x 'a stop: right' "$WORK/job.log"
}

run_case provider_is_listed
run_case pingpong msg
run_case pingpong tagged
make_cluster
run_case four_ranks_through_loss_and_a_cut
run_case netpipe_integrity_through_loss_and_a_cut
run_case many_requests_and_a_stopped_rank
finish
