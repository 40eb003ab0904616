# A path that loses its share to the others must not take their queue for a longer route.
seed: 17418742259747381416
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 128, depth: 8}
faults:
  - {kind: reorder, link: "leaf0-spine*", probability: 1%, delay: 20us}
  - {kind: duplicate, link: "spine*-leaf1", probability: 1%}
expect:
  in_place_percent: {min: 82}
