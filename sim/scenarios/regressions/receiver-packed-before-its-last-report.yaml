# A last report is lost, and the receiver is packed away before the sender asks again. Its new lanes
# must not give the sender a time of arrival to believe, or every later timeout takes milliseconds.
seed: 236
fabric: {hosts_per_leaf: 2, routing: pinned}
transport: {paths: 2, idle_after: 2us}
workload:
  - {from: h1, to: h2, size: [8, 70000, 5000], count: 600, priority: 3, start: 1ms}
faults:
  - {kind: loss, link: "*-spine*", probability: 3%}
expect:
  message_max_us: {max: 1500}
