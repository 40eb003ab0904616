# shellcheck shell=bash
# Two hosts as network namespaces, `a` and `b`. They vanish with the process that made them.

# Sets UNSHARE to a command that gives its arguments a network and a /run/netns of their own.
find_unshare() {
  local user
  for user in "" --map-root-user; do
    # shellcheck disable=SC2016 # The inner shell expands them.
    UNSHARE=(unshare ${user:+"$user"} --net --mount sh -c '
      if [ -d /run/netns ]; then mount -t tmpfs none /run/netns; else mount -t tmpfs none /run; fi &&
        exec "$@"' -)
    "${UNSHARE[@]}" ip netns add a 2>/dev/null && return
  done
  return 1
}

# Starts the calling script again, where it can touch no network of the machine.
isolate() {
  [[ -z ${ISOLATED-} ]] || return 0
  find_unshare || fail "this user may not make network namespaces"
  ISOLATED=1 exec "${UNSHARE[@]}" "$0" "$@"
}

# Sets ENTER to the prefix of a command that is to run on a host.
# shellcheck disable=SC2034 # It is for copy.sh.
enter() { ENTER=(nsenter "--net=/run/netns/$1"); }

# Replaces the hosts of the previous case.
make_hosts() {
  local host
  for host in "$@"; do
    [[ ! -e /run/netns/$host ]] || ip netns delete "$host"
    ip netns add "$host"
    on "$host" ip link set lo up
  done
}

# cable MTU HOST LINK ADDRESS HOST LINK ADDRESS
cable() {
  on "$2" ip link add "$3" mtu "$1" type veth peer name "$6" netns "$5" mtu "$1"
  plug "${@:2:3}"
  plug "${@:5:3}"
}

plug() {
  local flags=
  [[ $3 != *:* ]] || flags=nodad
  on "$1" ip -batch - <<<"address add $3 dev $2 $flags"$'\n'"link set $2 up"
}

# The kernel takes up to a second to call a new link running.
await_links() {
  local tries
  for ((tries = 0; tries < 300; ++tries)); do
    on "$1" ip -oneline link show type veth | grep -v 'state UP' >/dev/null || return 0
    sleep 0.1
  done
  fail "the links of host $1 did not come up"
}

# four_paths MTU [6]: path N joins aN to bN, as in the guest.
four_paths() {
  local n format=10.77.%d.%d bits=24 ours=() theirs=()
  [[ ${2-} != 6 ]] || format=fd77:%d::%d bits=64
  make_hosts a b
  for n in 0 1 2 3; do
    # shellcheck disable=SC2059 # It is one of the two above.
    printf -v "ours[n]" "$format" "$n" 1 && printf -v "theirs[n]" "$format" "$n" 2
    cable "$1" a "a$n" "${ours[n]}/$bits" b "b$n" "${theirs[n]}/$bits"
  done
  await_links a
  await_links b
  # shellcheck disable=SC2034 # They are for copy.sh.
  {
    SERVER=${theirs[0]}
    A_FLAGS=(-d udp --address "$(IFS=, && echo "${ours[*]}")")
    B_FLAGS=(-d udp --address "$(IFS=, && echo "${theirs[*]}")")
  }
}

# mistreat N RULE: applies an nftables rule to what arrives over path N, in both directions. The
# sending link cuts batches up first, as a NIC does, so that the rule sees single datagrams.
mistreat() {
  local host
  for host in a b; do
    on "$host" ip link set "$host$1" gso_max_segs 1
    on "$host" nft "table inet faults { chain arriving {
      type filter hook prerouting priority 0; iifname $host$1 meta l4proto udp $2; }; }"
  done
}

# lose N PERCENT
lose() { mistreat "$1" "numgen random mod 100 < $2 drop"; }

black_hole() { mistreat "$1" drop; }
