#!/usr/bin/env bash
# Usage: embed.sh NAME TEMPLATE FILE...
# Prints the C++ that defines the frame NAME of frame.h. In the template, a line "@NAME" stands for
# the FILE of that name, or for nothing if there is none, and "@data" marks the place of the data.
set -euo pipefail

name=$1
template=$2
shift 2
echo '#include "sim/page/frame.h"'
printf 'const mprud::sim::Frame mprud::sim::%s = {R"mprud_page(' "$name"
while IFS= read -r line; do
  if [[ $line == @data ]]; then
    printf ')mprud_page",\nR"mprud_page(\n'
  elif [[ $line == @* ]]; then
    for file in "$@"; do
      [[ ${file##*/} != "${line#@}" ]] || cat "$file"
    done
    echo
  else
    printf '%s\n' "$line"
  fi
done <"$template"
echo ')mprud_page"};'
