# shellcheck shell=bash
# libfabric's own tests, for `suites`. Their script is only read for its lists: it counts a refusal
# as no failure, and cleans up by killing processes by name.

shopt -s extglob

build_fabtests() {
  cp -r "$1/." . && ./autogen.sh && ./configure CFLAGS=-O0 --disable-shared && make -j "$(nproc)"
}

# list_fabtests FOLDER KIND: the commands of that kind, but those for other endpoints than FI_EP_RDM.
list_fabtests() {
  sed -n "/^$2_tests=(/,/^)/s/^\s*\"\(.*\)\"\$/\1/p" "$1/scripts/runfabtests.sh" |
    grep -vE -e '-e (msg|dgram)|^fi_(msg|dgram|cm_data)'
}

# fabtest_on HOST PROVIDER PROGRAM ARGUMENT...
fabtest_on() {
  local command=(env "FI_PROVIDER=${2/;/,}" "$WORK"/fabtests/*/"$3" "${@:4}" -p "$2")
  [[ $2 != mprud ]] || command=(mprud run "${command[@]}")
  limited "$1" "${command[@]}"
}

await_fabtest_server() {
  while kill -0 $! 2>/dev/null && [[ -z $(on b ss -Hltun) ]]; do sleep 0.05; done
}

# fabtest_pair PROVIDER COMMAND...
fabtest_pair() {
  fabtest_on b "$@" -s 10.77.0.2 &
  await_fabtest_server
  fabtest_on a "$@" -s 10.77.0.1 10.77.0.2
  local client=$?
  wait $! && ((client == 0))
}

fabtest_trio() {
  local peers=() peer result=0
  fabtest_on b "$@" -n 3 -s 10.77.0.2 &
  peers+=($!)
  await_fabtest_server
  for peer in 1 2; do
    fabtest_on b "$@" -n 3 -s 10.77.0.2 &
    peers+=($!)
  done
  for peer in "${peers[@]}"; do wait "$peer" || result=1; done
  return $result
}

fabtest_alone() { fabtest_on a "$@"; }

run_fabtests() {
  local kind name words
  declare -A runners=([unit]=alone [regression]=alone [functional]=pair [short]=pair [multinode]=trio)
  building "$WORK/fabtests" build_fabtests "$1"
  begin fabtests 'tcp;ofi_rxm' 'udp;ofi_rxd'
  for kind in unit regression functional short multinode; do
    while read -r name; do
      read -ra words <<<"${name//@(GOOD|SERVER)_ADDR/10.77.0.1}"
      judge "$name" "fabtest_${runners[$kind]}" "${words[@]}"
    done < <(list_fabtests "$1" $kind)
  done
  end
}
