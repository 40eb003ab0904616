# shellcheck shell=bash
# The suites that need an MPI, for `suites`. Each job has a rank on each of two hosts, so that
# nothing goes by shared memory.

# Sets MPIRUN, MPICC, MPICXX, MPI_LIBRARIES, and MPI to a name such as openmpi-4.1.4.
choose_mpi() {
  local folder=${1%/*} file=${1##*/} version
  MPIRUN=$1 MPICC=$folder/${file/mpirun/mpicc} MPICXX=$folder/${file/mpirun/mpicxx}
  MPI_LIBRARIES=${folder%/*}/lib
  [[ $file == mpirun* && -x $MPIRUN && -x $MPICC ]] ||
    die 2 "'$1' is not an mpirun with an mpicc beside it"
  version=$("$MPIRUN" --version 2>/dev/null)
  [[ $version == HYDRA* ]] && MPI=mpich || MPI=openmpi
  MPI+=-$(grep -oEm 1 '[0-9]+\.[0-9.]+' <<<"$version")
  export OMPI_CC=cc OMPI_CXX=c++ MPICH_CC=cc MPICH_CXX=c++
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

launch_on_namespaces() {
  local log_in=$PWD/tests/system/run/log-in
  export OMPI_MCA_plm_rsh_agent=$log_in PRTE_MCA_plm_ssh_agent=$log_in HYDRA_LAUNCHER_EXEC=$log_in
  export HYDRA_LAUNCHER=ssh HYDRA_IFACE=a0 OMPI_MCA_mpi_yield_when_idle=1
  export TMPDIR=/run/netns # Open MPI's sockets are made there, and their names must be short.
}

# What makes each MPI take the kernel's TCP.
# shellcheck disable=SC2054 # The commas are Open MPI's.
OVER_TCP=(env OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_osc=^ucx MPIR_CVAR_CH4_NETMOD=ofi
  FI_PROVIDER=tcp)

# job WAY BAD_LINE COMMAND...: it also fails if a line that it prints matches.
job() {
  local before=(mprud run) result
  [[ $1 == mprud ]] || before=("${OVER_TCP[@]}")
  limited a "${before[@]}" "$MPIRUN" -n 2 --host localhost:1,b:1 --bind-to none "${@:3}" \
    &>"$TMPDIR/said"
  result=$?
  cat "$TMPDIR/said"
  ((result == 0)) || return $result
  ! grep -aE "$2" "$TMPDIR/said"
}

readonly UNUSED='^warning: no byte crossed'

# build_osu SOURCE [NAME]: its own build would compile the shared files again in each folder.
build_osu() {
  local source flags=(-O1 -w -I "$1/c/util" -DFIELD_WIDTH=18 -DFLOAT_PRECISION=2
    '-DPACKAGE_VERSION=""')
  "$MPICC" "${flags[@]}" -c "$1"/c/util/osu_util{,_mpi,_graph,_papi,_validation}.c || return
  for source in "$1"/c/mpi/{pt2pt/{standard,persistent},one-sided}/osu_*.c \
    "$1"/c/mpi/collective/{blocking,non_blocking,neighborhood}/osu_*.c; do
    [[ ${source##*/} =~ ${2-.} ]] || continue
    "$MPICC" "${flags[@]}" "$source" ./*.o -lm -pthread "-Wl,-rpath,$MPI_LIBRARIES" \
      -o "$(basename "$source" .c)" || return
  done
}

# osu_validates SOURCE PROGRAM: OSU's programs tell only once MPI has started, so their source is asked.
osu_validates() {
  local pattern='options\.validate'
  [[ ! -f $1/c/mpi/one-sided/$2.c ]] || pattern='show_validation = 1'
  grep -rqE "$pattern" --include="$2.c" "$1/c/mpi"
}

run_osu() {
  local program name options bad
  building "$WORK/$MPI/osu" build_osu "$1"
  begin "$MPI/osu" tcp
  for program in "$WORK/$MPI/osu"/osu_*; do
    [[ -x $program ]] || continue
    name=${program##*/} options=(-i 2 -x 1)
    case $name in
      *barrier* | *cas* | *fop*) ;;
      # Open MPI's own sums of OSU's default, MPI_CHAR, come out wrong where they overflow.
      *reduce*) options+=(-m 4:262144 -T mpi_int) ;;
      *) options+=(-m 262144) ;;
    esac
    [[ $name != *bw* ]] || options+=(-W 8)
    bad='(Fail|failed|FAILED)$|VALIDATION ERROR|^Usage'
    if [[ $name == *_mt ]]; then
      options+=(-t 2:2) # It ends without MPI_Finalize, so `mprud run` hears nothing of it.
    else
      bad+="|$UNUSED"
    fi
    if osu_validates "$1" "$name"; then
      options+=(-c)
      [[ $name =~ acc|cas|fop ]] || options+=(-u 0)
    fi
    judge "$name" job "$bad" "$program" "${options[@]}"
  done
  end
}

build_imb() {
  local program
  cp -r "$1/." . || return
  for program in MPI1 NBC EXT RMA; do
    make -j "$(nproc)" "IMB-$program" CC="$MPICC -w" CXX="$MPICXX -w" CPPFLAGS=-DCHECK \
      "LDFLAGS=-Wl,-rpath,$MPI_LIBRARIES" || return
  done
}

# Its last column counts the defects that it has found.
imb_job() {
  job "$1" "$UNUSED|ERROR|Error" "${@:2}" -npmin 2 -iter 2 -iter_policy off -msglog 0:18 &&
    awk '$NF == "defects" { tables++; inside = 1; next } NF == 0 { inside = 0 }
      inside && $1 ~ /^[0-9]+$/ && $NF != 0 { bad = 1 } END { exit bad || !tables }' "$TMPDIR/said"
}

run_imb() {
  local program
  building "$WORK/$MPI/imb" build_imb "$1"
  begin "$MPI/imb" tcp
  for program in MPI1 EXT RMA; do judge "IMB-$program" imb_job "$WORK/$MPI/imb/IMB-$program"; done
  # Its own check of that one is wrong, which must not excuse the others.
  judge IMB-NBC imb_job "$WORK/$MPI/imb/IMB-NBC" -exclude Ireduce_scatter
  judge IMB-NBC-Ireduce_scatter imb_job "$WORK/$MPI/imb/IMB-NBC" Ireduce_scatter
  end
}

# Many of its files send nothing, so one that does not use MPRUD has not failed.
run_mpi4py() {
  local file python=${PYTHON:-${MPIRUN%/*}/python3}
  "$python" -c 'import mpi4py' || die 1 "'$python' has no mpi4py; install it, or set PYTHON"
  begin "$MPI/mpi4py" tcp
  for file in "$1"/test/test_*.py; do
    file=$(basename "$file" .py)
    judge "$file" job '^FAILED' "$python" -B "$1/test/main.py" -f -i "^$file.py"
  done
  end
}
