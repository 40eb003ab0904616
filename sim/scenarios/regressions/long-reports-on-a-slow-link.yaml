# A report of all lanes takes many datagrams here. If every round of probes were answered so, the
# answers would fill the link, and the read would take over 600 ms.
limit: 50ms
fabric: {spines: 1, host_rate: 25Gbps, link_rate: 10Mbps, mtu: 256}
transport: {paths: 61}
workload:
  - {from: h0, to: h1, size: 4368, op: read}
