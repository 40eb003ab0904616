# On a slow link, the probes of ten connections and their answers queued up faster than they left.
seed: 36382
limit: 356ms
fabric: {spines: 1, host_rate: 10Mbps, mtu: 512}
transport: {paths: 5, peer_timeout: 496ms}
workload:
  - {from: h0, to: h1, size: 0}
  - {from: h0, to: h1, size: 0}
  - {from: h0, to: h1, size: 0}
  - {from: h0, to: h1, size: 0}
  - {from: h1, to: h0, size: 0}
  - {from: h0, to: h1, size: 0}
  - {from: h1, to: h0, size: 0}
  - {from: h1, to: h0, size: 0}
  - {from: h1, to: h0, size: 0}
  - {from: h1, to: h0, size: 0}
