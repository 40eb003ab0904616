#!/usr/bin/env bash
# Four paths of 100 Mb/s between two namespaces, at MTU 1500. One of them is slow, or is dead,
# either from the start or from a moment in mid-run. A slow one should cost no more than a dead one.
# With OTHERS=free, the other three are as fast as the processors allow.
source tools/bench/groups/contest.sh
source tests/system/namespaces.sh
isolate "$@"

limit_rate() { on a tc qdisc replace dev "a$1" root tbf rate "$2" burst 32kb limit 256kb; }

# FATE is `dead`, or a rate.
harm_a_path() { if [[ $FATE == dead ]]; then black_hole 2; else limit_rate 2 "$FATE"; fi; }
harm_it_later() { sleep 0.5 && harm_a_path; }

goodput() {
  local n
  four_paths 1500
  [[ ${OTHERS-} == free ]] || for n in 0 1 2 3; do limit_rate "$n" 100mbit || return; done
  [[ -n ${MEANWHILE-} ]] || harm_a_path || return
  mprud_perf bw '.goodput_gbps * 1000' --events "$@"
}

# compare NAME SETTINGS
compare() {
  local harm
  for harm in dead 10mbit 1mbit; do
    eval "$1_$harm() { goodput \"\$@\"; }"
    entry "$1_$harm" Mb/s "FATE=$harm $2"
    [[ $harm == dead ]] || target "$1_$harm" "$1_dead" '>=' 0.9
  done
}

compare large "-s 1MiB -t 4"
compare small "-s 16KiB -t 32"
compare later "MEANWHILE=harm_it_later -s 1MiB -t 4"
compare fast "OTHERS=free -s 1MiB -t 4"
contest
