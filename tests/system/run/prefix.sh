# shellcheck shell=bash
# What `mprud run` needs of an installation.

# make_prefix FOLDER
make_prefix() {
  install -D tools/mprud "$1/bin/mprud"
  install -D -t "$1/lib" tools/libmprud-*.so frontends/nccl/libnccl-net-mprud.so
  install -D -t "$1/share/mprud" tools/adapters/verbs/dat.conf
}

PREFIX=$(realpath "$TEST_TMPDIR")/prefix
make_prefix "$PREFIX"
export PATH=$PREFIX/bin:$PATH HOME=$TEST_TMPDIR/home MPRUD_DEVICE=udp
mkdir -p "$HOME"
