# An all-reduce of 32 GPUs in four servers, on a rail-optimised fabric at 400 Gb/s. The ranks are
# shuffled, so the ring crosses the spines, where a rail's link to one of them flaps.
payload: none
hosts: {cost: typical}
fabric: {kind: rails, servers: 4, rails: 8, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{collective: all-reduce, size: 8MiB, count: 6, order: shuffled}]
faults: [{kind: flap, link: leaf2-spine1, period: 200us, duty: 10%}]
expect: {bus_gbps: {min: 10, max: 3600}}
