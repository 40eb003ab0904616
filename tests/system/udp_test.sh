#!/usr/bin/env bash
# `mprud copy` over UDP, between two network namespaces.
set -uo pipefail
source tests/system/cases.sh
source tests/system/copy.sh
source tests/system/namespaces.sh
isolate "$@"

ipv4() {
  four_paths "$1"
  "${@:2}"
}

ipv6() {
  four_paths "$1" 6
  "${@:2}"
}

loss_and_duplication() {
  local n
  for n in 0 1 2 3; do
    lose "$n" 2
    on a nft "table ip doubles { chain leaving { type filter hook postrouting priority 0;
      oifname a$n meta l4proto udp numgen random mod 100 < 5 dup to 10.77.$n.2 device a$n; }; }"
  done
  copy --placement "$1"
  expect sender '.connection.retransmissions > 0'
  # Under copy's key, a second copy is refused as a replay before the transport can read it.
  expect receiver '.connection.malformed > 0'
}

# expect_mtu LOW HIGH: the datagrams fill most of the path's packets, and none was fragmented.
expect_mtu() {
  expect sender ".connection.mtu_bytes | . >= $1 and . <= $2"
  # shellcheck disable=SC2016 # It is for awk.
  on b awk '$1 == "Ip:" && !column { while ($++column != "ReasmReqds"); next }
    $1 == "Ip:" { exit $column > 0 }' /proc/net/snmp || fail "the receiver got fragments"
}

fits_the_link() {
  clean scatter
  expect_mtu 1300 1472
}

addresses_are_found() {
  A_FLAGS=(-d udp)
  B_FLAGS=(-d udp)
  copy
  expect sender '[.paths[].local] | unique | length == 4'
}

# Both hosts have jumbo frames, and the link between the two routers has not.
routers_with_a_smaller_mtu() {
  local router
  make_hosts a r s b
  cable 9000 a a0 10.77.0.1/24 r r0 10.77.0.2/24
  cable 1400 r r1 10.77.1.1/24 s s1 10.77.1.2/24
  cable 9000 s s2 10.77.2.1/24 b b2 10.77.2.2/24
  on a ip route add default via 10.77.0.2
  on r ip route add default via 10.77.1.2
  on s ip route add default via 10.77.1.1
  on b ip route add default via 10.77.2.1
  for router in r s; do
    on "$router" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
    [[ $1 == with_icmp ]] || on "$router" nft \
      'table ip quiet { chain c { type filter hook output priority 0; ip protocol icmp drop; }; }'
  done
  SERVER=10.77.2.2
  A_FLAGS=(-d udp)
  B_FLAGS=(-d udp)
  copy
  expect_mtu 1000 1372
}

make_input 45678901
for placement in reverse scatter; do
  run_case ipv4 4200 clean "$placement"
  run_case ipv4 4200 loss_and_duplication "$placement"
  run_case ipv4 4200 link_down_and_up a "$placement"
  run_case ipv4 4200 link_down_and_up b "$placement"
done
run_case ipv4 4200 port_cut_silently scatter
run_case ipv4 1500 fits_the_link
run_case ipv6 1500 fits_the_link
run_case ipv4 1500 addresses_are_found
run_case routers_with_a_smaller_mtu with_icmp
run_case routers_with_a_smaller_mtu without_icmp
finish
