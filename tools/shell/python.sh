# shellcheck shell=bash
# What tools/lint and tools/format need for Python. It follows common.sh.

# Another version may format differently.
readonly RUFF_VERSION=0.16.9

# Prints the modules, and the scripts whose names have no ending.
python_files() {
  project_files -name '*.py'
  project_files ! -name '*.*' | xargs -d '\n' awk '/^#!.*python3?$/ { print FILENAME } { nextfile }'
}

# Debian 12 has no ruff, so unless one is on the PATH, conda-forge's is put in .cache. It is one
# program, and needs none of the packages that come with it.
require_ruff() {
  local folder=$PWD/.cache/ruff-$RUFF_VERSION
  PATH=$folder/bin:$PATH
  command -v ruff >/dev/null && return
  command -v micromamba >/dev/null ||
    die 1 "ruff is missing; install micromamba, or run: pipx install ruff==$RUFF_VERSION"
  micromamba create --yes --quiet --no-deps --prefix "$folder" --channel conda-forge \
    "ruff=$RUFF_VERSION" >&2 || die 1 "ruff $RUFF_VERSION could not be installed from conda-forge"
}
