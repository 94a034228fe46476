"""Runs each benchmark in a process of its own: all of them, or those that are named."""

import subprocess
import sys

BENCHMARKS = ("steps", "sandbox", "cockpit", "commands", "calls", "sharing", "soak")

for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
