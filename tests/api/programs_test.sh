#!/usr/bin/env bash
# The shared library's symbols, the headers alone, the examples and the benchmark.
set -u
# shellcheck source=tests/system/cases.sh
source tests/system/cases.sh

export MPRUD_DEVICE=udp MPRUD_ADDRESS=127.0.0.1
readonly HEADER=frontends/include/mprud/mprud.h EXAMPLES=docs/examples

declared() { sed -nE 's/^[a-z].*[ *](mprud_[a-z_]+)\(.*/\1/p' "$HEADER" | sort; }

the_library_exports_what_the_header_declares() {
  diff <(declared) <(nm --dynamic --defined-only tools/libmprud.so |
    awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort)
}

the_reference_names_all_of_the_api() {
  local name
  for name in $(declared) $(sed -nE 's/^( +|enum \{ )(MPRUD_[A-Z_]+) = .*/\2/p' "$HEADER"); do
    grep -qw "$name" docs/api.md || fail "docs/api.md lacks $name"
  done
}

the_headers_are_strict_c_and_cpp() {
  local strict=(-fsyntax-only -Wall -Wextra -Wconversion -pedantic -Werror -Ifrontends/include)
  cc -std=c99 "${strict[@]}" -x c - <<<'#include <mprud/mprud.h>'
  c++ -std=c++11 "${strict[@]}" -x c++ - <<<'#include <mprud/mprud.h>'
  c++ -std=c++20 "${strict[@]}" -x c++ - <<<'#include <mprud/mprud.hpp>'
}

hello_greets() {
  timeout 120 "$EXAMPLES/hello" | grep '^udp://127\.0\.0\.1:.* received: Hello over many paths$'
}

# read_file_copies BYTES
read_file_copies() {
  local address
  head -c "$1" /dev/urandom >"$WORK/original"
  mkfifo "$WORK/address"
  timeout 120 "$EXAMPLES/read_file" serve "$WORK/original" >"$WORK/address" &
  read -r address <"$WORK/address"
  timeout 120 "$EXAMPLES/read_file" fetch "$address" >"$WORK/copy"
  wait $!
  cmp "$WORK/original" "$WORK/copy"
}

# The first client's output is not read meanwhile, so it cannot finish.
read_file_serves_a_second_client_beside_the_first() {
  local address server
  head -c 3000000 /dev/urandom >"$WORK/original"
  mkfifo "$WORK/address" "$WORK/held"
  timeout 120 "$EXAMPLES/read_file" serve "$WORK/original" >"$WORK/address" &
  server=$!
  read -r address <"$WORK/address"
  timeout 120 "$EXAMPLES/read_file" fetch "$address" >"$WORK/held" &
  {
    dd bs=1 count=1 status=none
    timeout 120 "$EXAMPLES/read_file" fetch "$address" >"$WORK/second"
    cat
  } <"$WORK/held" >"$WORK/first"
  wait $!
  wait "$server"
  cmp "$WORK/original" "$WORK/first"
  cmp "$WORK/original" "$WORK/second"
}

read_file_names_a_missing_file() {
  if "$EXAMPLES/read_file" serve "$WORK/missing" 2>"$WORK/error.log"; then fail "it passed"; fi
  grep -q 'missing: No such file' "$WORK/error.log"
}

key_value_counts_every_request() {
  timeout 120 "$EXAMPLES/key_value" | grep '^16 threads stored and fetched 8000 values$'
}

epoll_store_keeps_values_between_clients() {
  local address server long
  long=$(printf '%0900d' 7)
  mkfifo "$WORK/address"
  timeout 120 "$EXAMPLES/epoll_store" serve 127.0.0.1 0 >"$WORK/address" 2>"$WORK/server.log" &
  server=$!
  read -r address <"$WORK/address"
  timeout 120 "$EXAMPLES/epoll_store" "$address" colour=red colour=blue "long=$long"
  diff <(printf 'blue\n\n%s\n' "$long") \
    <(timeout 120 "$EXAMPLES/epoll_store" "udp://localhost:${address##*:}" colour col long)
  kill "$server"
  wait "$server"
  (($(grep -c '^udp://127.0.0.1:.* has connected$' "$WORK/server.log") == 2))
}

the_benchmark_gives_a_row_for_each_shape() {
  timeout 200 tools/bench/threads/threads 500 >"$WORK/table.log"
  (($(grep -cE '^( +[1-9][0-9]*){5} +[0-9.]+$' "$WORK/table.log") == 19))
}

run_case the_library_exports_what_the_header_declares
run_case the_reference_names_all_of_the_api
run_case the_headers_are_strict_c_and_cpp
run_case hello_greets
for bytes in 0 1 9000001; do run_case read_file_copies "$bytes"; done
run_case read_file_serves_a_second_client_beside_the_first
run_case read_file_names_a_missing_file
run_case key_value_counts_every_request
run_case epoll_store_keeps_values_between_clients
run_case the_benchmark_gives_a_row_for_each_shape
finish
