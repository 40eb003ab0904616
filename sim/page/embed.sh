#!/usr/bin/env bash
# Usage: embed.sh TEMPLATE FILE...
# Prints the C++ that defines frame.h. In the template, a line "@NAME" stands for the FILE of that
# name, or for nothing if there is none, and "@data" marks the place of the data.
set -euo pipefail

template=$1
shift
echo '#include "sim/page/frame.h"'
printf 'const std::string_view mprud::sim::kPageBeforeData = R"mprud_page('
while IFS= read -r line; do
  if [[ $line == @data ]]; then
    printf ')mprud_page";\nconst std::string_view mprud::sim::kPageAfterData = R"mprud_page(\n'
  elif [[ $line == @* ]]; then
    for file in "$@"; do
      [[ ${file##*/} != "${line#@}" ]] || cat "$file"
    done
    echo
  else
    printf '%s\n' "$line"
  fi
done <"$template"
echo ')mprud_page";'
