#!/usr/bin/env python3
"""Compares Python's bandwidth with C's between two processes, and fails below the targets.

Run it as `bazel run //tools/bench/python`. The device is UDP on loopback, unless MPRUD_DEVICE and
MPRUD_ADDRESS name another. The languages take turns, so that both meet the same load.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

REGION_BYTES = 64 << 20
SIDES = {
    "Python": [sys.executable, "tools/bench/python/side.py"],
    "C": ["tools/bench/python/side", "engine"],
    "polled C": ["tools/bench/python/side", "polled"],
}
# Bytes in a block, blocks in a call, calls open at once, and the least share of C's bandwidth.
SHAPES = [(1 << 20, 1, 8, 0.9), (1 << 20, 16, 2, 0.9), (32 << 10, 256, 2, 0.7)]


def measure(side: list[str], arguments: list[object]) -> float:
    command = [*side, str(REGION_BYTES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as target:
        try:
            assert target.stdout is not None
            command += [*map(str, arguments), *target.stdout.readline().split()]
            return float(subprocess.check_output(command))
        finally:
            target.kill()


def compare(rounds: int, seconds: float) -> bool:
    print("Medians. C has an engine thread, as Python has; polled C has none.")
    print("       block  in a call  open  Python Gb/s  C Gb/s  polled Gb/s  Python / C  target")
    is_met = True
    for block, batch, depth, least in SHAPES:
        for kind in ("write", "read"):
            rates: dict[str, list[float]] = {name: [] for name in SIDES}
            for _ in range(rounds):
                for name, side in SIDES.items():
                    rates[name].append(measure(side, [kind, block, batch, depth, seconds]))
            ratio = statistics.median(
                ours / theirs for ours, theirs in zip(rates["Python"], rates["C"], strict=True)
            )
            python, engine, polled = (statistics.median(each) for each in rates.values())
            is_met &= ratio >= least
            print(
                f"{kind:5} {block >> 10:5}K {batch:10} {depth:5} {python:12.1f} {engine:7.1f} "
                f"{polled:12.1f} {ratio:11.2f} {least:7}{'' if ratio >= least else '  MISSED'}",
                flush=True,
            )
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="runs of each side (default: 7)")
    parser.add_argument("--seconds", type=float, default=0.5, help="of a run (default: 0.5)")
    options = parser.parse_args()
    if options.rounds < 1 or not options.seconds >= 0.01:
        parser.error("there must be at least one round, of at least 0.01 seconds")
    os.environ.setdefault("MPRUD_DEVICE", "udp")
    os.environ.setdefault("MPRUD_ADDRESS", "127.0.0.1")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree("frontends/python/mprud", Path(folder, "mprud"))
        shutil.copy("tools/libmprud.so", Path(folder, "mprud", "libmprud.so.1"))
        os.environ["PYTHONPATH"] = os.environ["LD_LIBRARY_PATH"] = f"{folder}:{folder}/mprud"
        return 0 if compare(options.rounds, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
