#!/usr/bin/env bash
# Open MPI over the libfabric provider and UDP on loopback, beside Open MPI over TCP.
source tools/bench/groups/contest.sh
source tests/system/namespaces.sh
isolate "$@"

ip link set lo up
BUILT=$(mktemp -d)
trap 'rm -rf "$BUILT"' EXIT
mpicc -O2 -o "$BUILT/mpi-pair" tools/bench/groups/mpi-pair.c || fail "mpi-pair does not compile"

# Beside the program as Bazel leaves them, or as they are installed.
PROVIDERS=$(dirname "$MPRUD")
[[ -e $PROVIDERS/libmprud-fi.so ]] || PROVIDERS+=/../lib
[[ -e $PROVIDERS/libmprud-fi.so ]] || fail "there is no libmprud-fi.so beside $MPRUD or in ../lib"

# mpi_pair lat|bw SIZE: OVER is `tcp` for Open MPI's own, or a provider of libfabric.
mpi_pair() {
  local way=(--mca pml cm --mca mtl ofi --mca btl self --mca mtl_ofi_provider_include "$OVER")
  [[ $OVER != tcp ]] || way=(--mca pml ob1 --mca btl "tcp,self" --mca btl_tcp_if_include lo)
  ip link set lo mtu "${MTU:-65536}" &&
    FI_PROVIDER_PATH=$PROVIDERS MPRUD_DEVICE=udp timeout -k 5 "$LIMIT" \
      mpirun --allow-run-as-root -n 2 --bind-to core --mca osc ^ucx "${way[@]}" \
      "$BUILT/mpi-pair" "$1" "$((2 * LENGTH))e-1" "$2" 2>"$WORK/client.err"
}

# beside NAME PEER UNIT RELATION RATIO SETTINGS
beside() {
  local peer=${2#*ofi_}
  eval "mprud_$1() { mpi_pair \"\$@\"; }; ${peer}_$1() { mpi_pair \"\$@\"; }"
  entry "mprud_$1" "$3" "OVER=mprud $6"
  entry "${peer}_$1" "$3" "OVER=$2 $6"
  target "mprud_$1" "${peer}_$1" "$4" "$5"
}

beside 8B_pong tcp us '<=' 1.1 "lat 8"
beside 4KiB_pong tcp us '<=' 1.1 "lat 4096"
beside 64KiB_pong tcp us '<=' 1.1 "lat 65536"
beside 4KiB_stream tcp Mb/s '>=' 1 "bw 4096"
beside 1MiB_stream tcp Mb/s '>=' 1 "bw 1048576"
beside 1500_stream 'tcp;ofi_rxm' Mb/s '>=' 0.8 "MTU=1500 bw 1048576"
contest
