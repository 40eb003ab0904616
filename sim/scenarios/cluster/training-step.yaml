# Two steps of training, as a workload file of SimAI has them, while a spine loses packets. Each
# server is a group of four, whose gradients are summed with those of the other server.
fabric: {kind: rails, servers: 2, rails: 4, spines: 2, host_rate: 100Gbps, link_rate: 100Gbps}
workload:
  - count: 2
    order: shuffled
    file: |
      HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 4 ep: 1 pp: 1 all_gpus: 8
      2
      attention -1 100000 ALLGATHER 1048576 100000 REDUCESCATTER 1048576 50000 ALLREDUCE 524288 100
      mlp       -1 150000 ALLREDUCE 1048576 150000 ALLREDUCE     1048576 50000 ALLREDUCE 524288 100
faults: [{kind: loss, node: spine0, probability: 1%}]
expect: {step_us: {min: 900, max: 5000}}
