# shellcheck shell=bash
# The guest's four paths. Path N joins aN (10.77.N.1, rxe_aN) to bN (10.77.N.2, rxe_bN).
# Soft-RoCE lives in the first network namespace only, so both ends are in it.

# Each end must take packets whose source is another address of this same host.
echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
{
  echo "link set lo up"
  for n in 0 1 2 3; do
    echo "link add a$n mtu 4200 type veth peer name b$n mtu 4200"
    echo "address add 10.77.$n.1/24 dev a$n"
    echo "address add 10.77.$n.2/24 dev b$n"
    echo "link set a$n up"
    echo "link set b$n up"
  done
} | ip -batch -
for link in {a,b}{0..3}; do echo "link add rxe_$link type rxe netdev $link"; done | rdma -b -
