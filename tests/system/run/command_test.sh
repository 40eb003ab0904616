#!/usr/bin/env bash
# How `mprud run` treats its command: arguments, streams, signals, variables and the warning.
# shellcheck disable=SC2016 # The inner shells expand them.
set -uo pipefail
source tests/system/cases.sh
source tests/system/run/prefix.sh

# ends STATUS WORDS COMMAND...: standard error has the words, or with none is empty.
ends() {
  local status=0
  "${@:3}" 2>"$WORK/error.log" || status=$?
  ((status == $1)) || fail "the status is $status"
  if [[ -n $2 ]]; then grep -qF -- "$2" "$WORK/error.log"; else [[ ! -s $WORK/error.log ]]; fi
  [[ -z $(ls -A "$HOME") ]] || fail "a file is left in the home folder"
}

passes_arguments_streams_and_the_status_on() {
  [[ $(mprud run printf '<%s>' --help -- 'a b' '' --json) == '<--help><--><a b><><--json>' ]]
  [[ $(mprud run --verbs off -- cat <<<input) == input ]]
  ends 42 'no byte crossed' mprud run sh -c 'exit 42'
  (trap '' CHLD && exec mprud run sh -c 'exit 3') && fail "it succeeded"
  mprud run --help | grep -q 'mprud run mpirun'
}

names_mistakes() {
  ends 2 'name a command to run' mprud run
  ends 2 'name a command to run' mprud run --
  ends 2 '--verbs: it must be on or off' mprud run --verbs ib_write_bw
  ends 2 'not expected: --paths' mprud run --paths 4 true
  ends 127 "cannot run 'absent-program': No such file" mprud run absent-program
  ends 126 'Permission denied' mprud run "$WORK"
  ends 2 'needs an installed MPRUD' tools/mprud run true
  make_prefix "$WORK/a space"
  ends 2 "has a ' ' in its name" "$WORK/a space/bin/mprud" run --verbs on true
  ln -s "$WORK/a space/bin/mprud" "$WORK/link"
  "$WORK/link" run fi_info | grep -x 'provider: mprud'
}

passes_signals_on_and_ends_by_the_commands() {
  mkfifo "$WORK/ready"
  mprud run bash -c 'trap "exit 7" TERM; echo >"$0"; while sleep 0.05; do :; done' "$WORK/ready" &
  read -r <"$WORK/ready"
  kill -TERM $!
  ends 7 '' wait $!
  ends 138 '' sh -c 'mprud run sh -c "kill -USR1 \$\$" & wait $! 2>/dev/null'
}

warns_unless_a_line_tells_of_bytes() {
  local add=(mprud run bash -c 'echo "$0" >>"${MPRUD_COUNTERS/\%p/$$}"') name
  for name in '' "$WORK/kept[1]" "$WORK/of-%p.json"; do
    export MPRUD_COUNTERS=$name
    ends 0 '' "${add[@]}" '{"bytes_sent":0,"bytes_received":10}'
    ends 0 'opened, but not used' "${add[@]}" '{"bytes_sent":0,"bytes_received":0}'
    ends 0 'no endpoint was closed' mprud run true
  done
  [[ $(wc -l <"$WORK/kept[1]") == 2 ]]
  MPRUD_COUNTERS=/dev/null ends 0 '' mprud run true
  MPRUD_COUNTERS='' ends 0 'no endpoint was closed' env HOME=/absent mprud run true
}

replaces_the_sites_choice_of_network() {
  cp /usr/bin/env "$WORK/orterun" && ln -s orterun "$WORK/mpirun"
  PATH=$WORK:$PATH mprud run mpirun | grep -x 'OMPI_MCA_btl=^.*,ofi'
  mprud run env | grep -x 'OMPI_MCA_btl=^openib,uct,usnic'
  FI_PROVIDER=tcp NCCL_NET_PLUGIN=ofi OMPI_MCA_pml=ucx mprud run env >"$WORK/env.log"
  grep -x FI_PROVIDER=mprud "$WORK/env.log"
  grep -x OMPI_MCA_pml=cm "$WORK/env.log"
  grep -x "NCCL_NET_PLUGIN=$PREFIX/lib/libnccl-net-mprud.so" "$WORK/env.log"
}

# preload_of WORD...: of a command that has those words.
preload_of() { mprud run sh -c 'echo "$LD_PRELOAD"' "$@" 2>/dev/null; }

preloads_verbs_only_for_a_verbs_program() {
  local library=$PREFIX/lib/libmprud-verbs.so
  cd "$WORK"
  cc -xc - -o verbs -Wl,--no-as-needed -libverbs <<<'int main(void) { return 0; }'
  cc -xc - -o both -Wl,--no-as-needed -libverbs -lfabric <<<'int main(void) { return 0; }'
  cc -xc - -o opens <<<'void* dlopen(const char*, int); int main(void) { return !dlopen("libibverbs.so", 1); }'
  [[ $(preload_of ./opens) == "$library" ]]
  local name
  for name in mpichfort hdf5_mpich; do
    cc -xc /dev/null -shared -o "lib$name.so"
    cc -xc - -o indirect -Wl,--no-as-needed -L. "-l$name" <<<'int main(void) { return 0; }'
    [[ $(preload_of ./indirect) == "$library" ]]
  done
  head -c 100 verbs | install /dev/stdin cut-short
  [[ $(preload_of ./verbs) == "$library" && $(PATH=$PATH:$WORK preload_of 'a;verbs -x') == "$library" ]]
  [[ $(LD_PRELOAD=libm.so.6 preload_of ./verbs) == "libm.so.6:$library" ]]
  [[ -z $(preload_of ./both ./cut-short fi_info mprud "$WORK" '') ]]
  [[ $(mprud run --verbs=on printenv LD_PRELOAD) == "$library" ]]
  [[ $(mprud run --verbs off sh -c 'echo "<$LD_PRELOAD>"' ./verbs) == '<>' ]]
}

run_case passes_arguments_streams_and_the_status_on
run_case names_mistakes
run_case passes_signals_on_and_ends_by_the_commands
run_case warns_unless_a_line_tells_of_bytes
run_case replaces_the_sites_choice_of_network
run_case preloads_verbs_only_for_a_verbs_program
finish
