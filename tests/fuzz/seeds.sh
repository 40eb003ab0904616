# shellcheck shell=bash
# The first inputs and the dictionary of each target, from the project's own files. Each function
# fills the current target's folders: $1/seeds, and $1/words.

# Prints the string literals of the sources that are one word, as libFuzzer's dictionary.
words_in() { grep -ohE '"[A-Za-z0-9_:/<>*-]{1,24}"' "$@" | sort -u; }

# Any bytes are a script, and long ones reach further.
seed_scripts() {
  local file
  for file in core/transport/*.cc; do
    head -c 600 <(gzip -nc "$file") >"$1/seeds/${file##*/}"
  done
}

# Prints a byte for each number.
script() { printf '%b' "$(printf '\\0%o' "$@")"; }

seed_datagram() {
  seed_scripts "$1"
  printf '%s\n' '"\xff\xff\xff\xff"' >"$1/words"
}

seed_folder() {
  seed_scripts "$1"
  # One file of four bytes: kTop, kFile, kLeave, kAsk, kBegin, kData, kDone and kEnd.
  script 0 0 0 0 0 0 0 0 0 0 3 0 0 0 0 1 0 0 2 0 0 0 0 0 0 0 7 0 0 0 0 0 0 0 9 0 0 0 0 0 0 \
    0 10 0 0 0 0 1 0 0 12 0 0 0 0 0 0 0 14 0 0 0 0 0 0 >"$1/seeds/one-file"
  printf '%s\n' '".."' '"/"' >"$1/words"
}

seed_notes() {
  local op role latency kind
  seed_datagram "$1"
  # One file arrives: data, kEnd, a wait for the disk, kKeep and another wait.
  {
    script 0 0 0 3 0 1 2 2 0 0 0 0 0 0 0 0 0 0 0 1 0
    head -c 200 /dev/zero
    script 2 7 0 0 0 0 0 0 0 0 0 0 0 1 0
    head -c 200 /dev/zero
  } >"$1/seeds/one-file"
  # A round of each kind of `perf`: kReady, data, kEnd and kResult, with completions between them.
  for op in {0..5}; do
    for role in 0 1; do
      for latency in 0 1; do
        {
          script 2 "$latency" "$op" 0 0 1 "$role" 1 1
          for kind in 0 2 3; do
            script 2 "$kind" 0 0 0 0 0 1 0 0 1 0 1 0
            ((kind > 0 || op > 0 || role > latency)) || script 3 0 0 1 0
          done
        } >"$1/seeds/perf-$op-$role-$latency"
      done
    done
  done
}

seed_fabric() {
  # A receive of 20,000 bytes, and a peer's call.
  local start=(0 3 1 5 0 0 0 0 0 0 0 0 0)
  seed_datagram "$1"
  # An offer that is read, one whose key is asked for, and one that comes as a piece.
  script "${start[@]}" 0 0 0 1 0 0 5 1 0 0 10 0 0 0 >"$1/seeds/read"
  script "${start[@]}" 0 0 0 1 0 0 5 0 0 0 0 0 6 0 0 5 1 0 0 10 0 0 0 >"$1/seeds/key"
  script "${start[@]}" 0 0 0 1 0 0 3 0 0 0 0 0 8 0 0 0 3 0 >"$1/seeds/piece"
}

seed_sealed() { seed_datagram "$1"; }
seed_udp() { seed_datagram "$1"; }

seed_verbs() {
  local way
  seed_datagram "$1"
  # A peer dials the RC queue pair.
  script 0 0 0 15 1 0 0 0 0 0 0 0 >"$1/seeds/call"
  # The manager in each role, with and without a key, and with and without the peer's proof.
  for way in {0..7}; do
    script 1 $((way & 1)) $((way >> 1 & 1)) $((way >> 2)) 0 0 0 0 0 0 0 0 >"$1/seeds/manager-$way"
  done
}

seed_text() {
  local kind=0 text
  for text in 'PATHS=4\nMTU=4K\nPEER_TIMEOUT=1.5s\nADDRESS=10.0.0.1,fd00::1' \
    'ecn=off priority_dscp=8,16,24,32,40,48,56 idle_after=never' 'two\nlines' '^=mlx5_0:1,mlx5_1' \
    '\01\0\0220\01\012\01\0130\0\0\0' '[::1]:9464-9471' 'GET /metrics HTTP/1.1\r\nA: ~\r\n\r\n' \
    '\04^=eth1,lo'; do
    printf '%b' "\\0$kind" "$text" >"$1/seeds/$kind"
    ((++kind))
  done
  words_in frontends/c/{environment,values}.cc core/text/*.{cc,h} >"$1/words"
}

seed_arguments() {
  printf '%b%s\n' '\0\0\01' 18515 '\02' 10.0.0.1,fd00::1 '\05' 1.5s >"$1/seeds/flags"
  printf '%b' '\01\01\02\0\033\0130\012\0\0\01' >"$1/seeds/socket"
  words_in tools/program/flags.cc core/text/*.{cc,h} >"$1/words"
}

seed_setup() {
  seed_scripts "$1"
  head -c 200 /dev/zero >"$1/seeds/server"
  { printf '\1' && head -c 200 /dev/zero; } >"$1/seeds/client"
  grep -oE '(udp|rdma)://[0-9][^ ]*' frontends/c/address.h | split -l 1 - "$1/seeds/address-"
  # shellcheck disable=SC2046 # One argument for each key.
  printf '{%s"":0}' "$(printf '%s:1,' $(words_in tools/program/request.cc))" >"$1/seeds/request"
  words_in tools/program/request.cc >"$1/words"
}

seed_files() {
  local file topo='Nodes 8,Tiers 3,Podsize 4' tier
  for file in $(project_files -path './sim/scenarios/*.yaml'); do cp "$file" "$1/seeds"; done
  with() { printf '%s\n@@\n%s\n@@\n%s' "$2" "$3" "${4-}" >"$1"; }
  for file in sim/scenarios/fabrics/*.txt; do
    with "$1/seeds/${file##*/}" '{fabric: {file: data}, workload: [{pattern: ring}]}' "$(<"$file")"
  done
  for tier in 0 1 2; do
    topo+=",Tier $tier,Downlink_speed_Gbps 100,Downlink_Latency_ns 10,Radix_Down 2,Radix_Up 2"
  done
  with "$1/seeds/topo" '{fabric: {file: data}, workload: [{}]}' "${topo//,/$'\n'}"
  # The manual's examples of a graph and of a matrix.
  example() { sed -n "/^$1\$/,/^\`/{/^\`/!p}" docs/scenarios.md; }
  with "$1/seeds/graph" '{fabric: {file: data}, workload: [{}]}' "$(example '3 1 2')"
  local flows='{fabric: {k: 4}, workload: [{file: data}]}'
  with "$1/seeds/matrix" "$flows" "$(example 'Nodes 16')"
  with "$1/seeds/hpcc" "$flows" $'2\n0 1 3 100 4096 2.0\n1 2 3 100 10 2.001'
  with "$1/seeds/conweave" "$flows" $'1\n0 1 3 4096 2.0'
  with "$1/seeds/commas" "$flows" $'1,,\n"0",1,3,"40,960.0",2.5,'
  with "$1/seeds/semicolons" "$flows" $'sep=;\nflows\n1\n0;1;3;100;4.096;2,5'
  with "$1/seeds/sizes" '{fabric: {}, workload: [{sizes_from: data, load: 30%, duration: 20us}]}' \
    $'0 0\n1000 50\n90000 100'
  with "$1/seeds/overrides" "$(<sim/scenarios/link-failure.yaml)" '' \
    $'workload[0].size=[1, 2]\nfaults.1={kind: down, node: h0}\nexpect.goodput_gbps.min=30'
  words_in sim/scenario/*.{cc,h} core/text/*.{cc,h} >"$1/words"
}
