# shellcheck shell=bash
# What the project's scripts share. Sourcing it moves to the root of the checkout.

CALLER=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

say() { echo "${0##*/}: $*" >&2; }

# die STATUS MESSAGE
die() {
  say "$2"
  exit "$1"
}

# Prints the project's files that pass the given tests of find(1). It needs no git checkout.
project_files() {
  find . \( -name .git -o -name .cache -o -name 'bazel-*' \) -prune -o \
    -type f \( "$@" \) -printf '%P\n' | LC_ALL=C sort
}

# Stops unless each program, which a Debian package of the same name holds, is on the PATH.
require_programs() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null ||
      die 1 "$program is missing; install it with: sudo apt-get install $program"
  done
}

# Prints a path that the caller gave, made absolute.
callers_path() { (cd "$CALLER" && realpath --canonicalize-missing --no-symlinks -- "$1"); }

# installation_root PREFIX: prints where its files go.
installation_root() { callers_path "${DESTDIR-}$(callers_path "$1")"; }

# Stops unless files can be put in the folder, which need not exist yet.
require_writable_folder() {
  local nearest=$1
  until [[ -e $nearest || -L $nearest ]]; do nearest=$(dirname "$nearest"); done
  [[ -d $nearest ]] || die 1 "'$nearest' is not a folder; name another place"
  [[ -w $nearest && -x $nearest ]] ||
    die 1 "'$nearest' is not writable; name a folder of your own, or use sudo"
}

has_apt() { command -v dpkg-query >/dev/null && command -v apt-get >/dev/null; }

# Runs apt-get as root, through sudo if need be.
root_apt() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 "$@" >&2
}

# One broken source fails the update, and the packages may well come from another.
update_package_lists() {
  root_apt update || say "apt-get update failed; trying the package lists at hand"
}

# Installs those of the given Debian packages that are missing. With none, it needs no privilege.
install_packages() {
  local package missing=()
  has_apt || die 1 "there is no apt-get here; install what these Debian 12 packages hold: $*"
  for package in "$@"; do
    if ! dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -x installed >/dev/null; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  local advice="as root, run: apt-get update && apt-get install ${missing[*]}"
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die 1 "packages are missing and there is no sudo; $advice"
  say "installing ${missing[*]}"
  update_package_lists
  root_apt install --yes --no-install-recommends "${missing[@]}" ||
    die 1 "the packages, which Debian 12 has, could not be installed; $advice"
}
