# HPCC's topology and flows, ConWeave's flows, and a baseline.
fabric:
  kind: file
  file: hpcc-topology.txt
  routing: ecmp
  pfc: true
transport: {kind: rc-multi}
workload:
  - file: |
      1
      1 2 3 100 30000 0.001
  - file: |
      1
      2 1 3 4000 0.001
  - sizes_from: |
      0 0
      1000 100
    load: 1%
    duration: 100us
