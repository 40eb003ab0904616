# shellcheck shell=bash
# The folder outside the project in which others' programs are built.

check_work() {
  [[ $1/ != "$PWD"/* ]] || die 2 "'$1' is in the project; name a folder outside it"
  [[ $1 != *[[:space:]]* ]] || die 2 "the suites cannot be built in '$1', which has a space"
  require_writable_folder "$1"
  command -v mprud >/dev/null || die 1 "mprud is not on the PATH; see docs/install.md"
}

# building FOLDER COMMAND...: runs the command in that new folder, unless it has succeeded before.
building() {
  [[ ! -e $1/built ]] || return 0
  say "building $1"
  rm -rf "$1" && mkdir -p "$1" || exit
  (cd "$1" && "${@:2}") &>"$1.log" || die 1 "that failed; see $1.log"
  touch "$1/built"
}
