#!/usr/bin/env bash
# Others' programs under `mprud run`, between two network namespaces, with no flags for MPRUD.
# Each argument is the prefix of one more MPI to run a job of four ranks with.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"
source tests/system/run/prefix.sh

LOG_IN=$PWD/tests/system/run/log-in
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_CC=cc MPICH_CC=cc
export OMPI_MCA_plm_rsh_agent=$LOG_IN PRTE_MCA_plm_ssh_agent=$LOG_IN HYDRA_LAUNCHER_EXEC=$LOG_IN
export HYDRA_LAUNCHER=ssh HYDRA_IFACE=a0
# Each host takes both cores for its own.
export OMPI_MCA_mpi_yield_when_idle=1
# Open MPI's sockets are made there, and their names must be short.
export TMPDIR=/run/netns

# run_on HOST COMMAND...
run_on() { on "$1" timeout -k 5 "$LIMIT_SECONDS" mprud run "${@:2}" </dev/null; }

# Neither the warning, nor a complaint of an adapter's.
is_quiet() { if grep -E '^(warning|mprud):' "$WORK"/*.log; then fail "MPRUD said that"; fi; }

# pair SERVER... -- CLIENT...
pair() {
  local server=()
  while [[ $1 != -- ]]; do server+=("$1") && shift; done
  run_on b "${server[@]}" &>"$WORK/server.log" &
  until [[ -n $(on b ss -Hltn) ]]; do
    kill -0 $!
    sleep 0.05
  done
  run_on a "${@:2}" "$SERVER" &>"$WORK/client.log"
  wait $!
  is_quiet
}

libfabric() { pair fi_pingpong -e rdm -c -I 2 -S 65536 -- fi_pingpong -e rdm -c -I 2 -S 65536; }
verbs() { pair ib_write_bw -F -n 20 -- nice ib_write_bw -F -n 20; }
udapl() { pair dtest -P mprud -B 2 -s -- dtest -P mprud -B 2 -h; }

# build MPI_PREFIX [ENDING]
build() {
  "$1/bin/mpicc${2-}" -O1 tests/system/libfabric/exercise.c "-Wl,-rpath,$1/lib" -o "$WORK/exercise"
}

rounds() { grep -c '^round .* is right on . ranks' "$WORK/job.log" || true; }

has_done() { (($(rounds) >= $1)); }

has_dropped() { on b nft list ruleset | grep 'packets [1-9]'; }

# await TEST...: while the job runs.
await() {
  until "$@"; do
    kill -0 $! 2>/dev/null || fail "the job ended before: $*"
    sleep 0.1
  done
}

# job_through_a_cut RANKS_ON_A_HOST MPI_PREFIX [ENDING]
# A variable of the user's reaches all ranks.
job_through_a_cut() {
  build "${@:2}"
  four_paths 4200
  install /dev/stdin "$WORK/on-all-paths" <<'END'
#!/bin/sh
MPRUD_ADDRESS=$(ip -4 -brief address | grep -o '10[.0-9]*' | sort | paste -sd ,) exec "$@"
END
  : >"$WORK/job.log"
  MPRUD_MTU=4000 MPRUD_COUNTERS=$WORK/counters \
    run_on a "$2/bin/mpirun${3-}" -n $((2 * $1)) --host "localhost:$1,b:$1" --bind-to none \
    "$WORK/on-all-paths" "$WORK/exercise" "$WORK/stop" &>"$WORK/job.log" &
  await has_done 1
  mistreat 2 'counter drop'
  await has_dropped
  await has_done $(($(rounds) + 2))
  touch "$WORK/stop"
  wait $!
  is_quiet
  jq --slurp . "$WORK/counters" >"$WORK/ranks.json"
  expect ranks "length == 2 * $1 and all(.bytes_received > 1000000 and .mtu == 4000)"
  expect ranks "map(select(.address | startswith(\"udp://10.77.0.2:\"))) | length == $1"
}

# They could not use the first host's address.
ranks_on_another_host_are_heard_beside_the_users_own_x() {
  build /usr .openmpi
  MPRUD_ADDRESS=10.77.0.1 MINE=1 run_on a mpirun.openmpi --host b:2 -x MINE --bind-to none \
    "$WORK/exercise" &>"$WORK/job.log"
  grep 'is right on 2 ranks' "$WORK/job.log"
  is_quiet
}

# No rank is on the launcher's host, so none would notice that the others lack the key.
ranks_that_the_key_does_not_reach_refuse_to_start() {
  build /usr .openmpi
  local job=(mpirun.openmpi -n 2 --host b:2 --bind-to none "$WORK/exercise")
  if MPRUD_KEY=sesame run_on a "${job[@]}" &>"$WORK/job.log"; then fail "the job ran"; fi
  grep 'set MPRUD_KEY_FILE' "$WORK/job.log"
  echo sesame >"$WORK/key"
  MPRUD_KEY_FILE=$WORK/key run_on a "${job[@]}" &>"$WORK/job.log"
  grep 'is right on 2 ranks' "$WORK/job.log"
  is_quiet
}

a_job_that_takes_another_way_is_warned_of() {
  build /usr .openmpi
  run_on a mpirun.openmpi --host localhost:2 --mca pml ob1 "$WORK/exercise" &>"$WORK/job.log"
  grep 'is right on 2 ranks' "$WORK/job.log"
  grep '^warning: no byte crossed MPRUD' "$WORK/job.log"
}

four_paths 4200
run_case libfabric
run_case verbs
run_case udapl
run_case ranks_on_another_host_are_heard_beside_the_users_own_x
run_case ranks_that_the_key_does_not_reach_refuse_to_start
run_case a_job_that_takes_another_way_is_warned_of
run_case job_through_a_cut 1 /usr .openmpi
run_case job_through_a_cut 1 /usr .mpich
for mpi in "$@"; do run_case job_through_a_cut 2 "$mpi"; done
finish
