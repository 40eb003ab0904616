# shellcheck shell=bash
# What must hold of an installation, however it was made. Each case takes its prefix, and uses
# nothing of the checkout.

runs_a_scenario() {
  cd "$WORK" || return
  "$1/bin/mprud-sim" run "$1/share/mprud/scenarios/small-messages.yaml" --json >report.json
  grep -q '"passed": *true' report.json
}

programs_and_library_have_one_version() {
  local program version
  version=$(PKG_CONFIG_LIBDIR=$1/lib/pkgconfig pkg-config --modversion mprud)
  for program in mprud mprud-bench mprud-sim; do
    [[ $("$1/bin/$program" --version) == "$program $version" ]]
  done
}

libfabric_loads_the_provider() {
  FI_PROVIDER_PATH=$1/lib FI_PROVIDER=mprud fi_info -p mprud | grep -x 'provider: mprud'
}

greets() { timeout 120 "$@" | grep '^udp://127\.0\.0\.1.* received: Hello over many paths$'; }

builds_with_pkg_config() {
  local flags
  # Without -r it undoes pkg-config's quoting.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_LIBDIR=$1/lib/pkgconfig pkg-config --cflags --libs mprud)
  cc "$1/share/mprud/examples/hello.c" "${flags[@]}" -o "$WORK/hello"
  LD_LIBRARY_PATH=$1/lib greets "$WORK/hello"
}

runs_an_applications_test() {
  local flags
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_LIBDIR=$1/lib/pkgconfig pkg-config --cflags --libs mprud_sim)
  c++ -std=c++20 "$1/share/mprud/examples/upload_test.cc" "${flags[@]}" -lgtest_main -lgtest -o "$WORK/test"
  LD_LIBRARY_PATH=$1/lib timeout 120 "$WORK/test" | grep 'PASSED.* 2 tests'
}

builds_with_cmake() {
  cp "$1/share/mprud/examples/hello.c" "$WORK"
  cat >"$WORK/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 3.13)
project(hello C)
find_package(mprud 999 QUIET)
if(mprud_FOUND)
  message(FATAL_ERROR "it passes for a later release")
endif()
find_package(mprud 0.0.1 REQUIRED)
find_package(mprud REQUIRED)
add_executable(hello hello.c)
target_link_libraries(hello mprud::mprud)
END
  cmake -S "$WORK" -B "$WORK/build" -D "CMAKE_PREFIX_PATH=$1" >"$WORK/cmake.log"
  [[ $(sed -n 's/^mprud_DIR:PATH=//p' "$WORK/build/CMakeCache.txt") -ef $1/lib/cmake/mprud ]]
  cmake --build "$WORK/build" >>"$WORK/cmake.log"
  greets "$WORK/build/hello"
}

python_moves_an_array() {
  cd "$WORK" || return
  PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$1/lib/python3/dist-packages \
    timeout 120 "$1/share/mprud/examples/transfer.py" | grep '^request 1: 256 pages'
  [[ -f $1/lib/python3/dist-packages/mprud/py.typed ]]
}

# As NCCL does: the table that has the name, then its init() and devices().
run_names_an_nccl_plugin_that_starts() {
  HOME=$WORK MPRUD_DEVICE=udp MPRUD_ADDRESS=127.0.0.1 "$1/bin/mprud" run python3 - <<'END'
import os
from ctypes import CDLL, CFUNCTYPE, byref, c_char_p, c_int, c_void_p

plugin, count, call = CDLL(os.environ["NCCL_NET_PLUGIN"]), c_int(), CFUNCTYPE(c_int, c_void_p)
for version in range(8, 13):
    assert c_char_p.in_dll(plugin, f"ncclNetPlugin_v{version}").value == os.environb[b"NCCL_NET"]
table = (c_void_p * 3).in_dll(plugin, "ncclNetPlugin_v8")
assert (call(table[1])(None), call(table[2])(byref(count)), count.value) == (0, 0, 1)
END
}

libraries_find_all_that_they_need() {
  local library
  for library in "$1"/lib/lib*mprud*.so; do
    ldd -r "$library" >"$WORK/ldd.log" 2>&1
    if grep -E 'not found|undefined symbol' "$WORK/ldd.log"; then fail "$library lacks those"; fi
  done
}

# check_installation PREFIX
check_installation() {
  local name
  for name in runs_a_scenario programs_and_library_have_one_version builds_with_pkg_config \
    builds_with_cmake runs_an_applications_test libraries_find_all_that_they_need \
    libfabric_loads_the_provider python_moves_an_array run_names_an_nccl_plugin_that_starts; do
    run_case "$name" "$1"
  done
}
