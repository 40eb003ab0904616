# The receiver copies every byte. A segment that came early would be copied twice, and a long turn
# would hold back its report.
payload: none
hosts: {cost: typical, cores: 2}
fabric: {spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{size: 8KiB, count: 1600, depth: 16, receives: guarded}]
expect: {goodput_gbps: {min: 85}}
