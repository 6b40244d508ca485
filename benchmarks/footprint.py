"""Prints what only a fresh process shows: the time of the first run's compiling, and peak memory. Linux only."""

import os
import subprocess
import sys
import tempfile
import time

FIRST_COMMAND = ["-m", "universal_bt", "backtest", "--sample", "sp500", "--commission", "10bp"]
LARGE_RUN = """
import resource, harness, universal_bt as ub
ub.backtest(ub.Universal(), harness.random_market(6300, 500), commission=0.001).metrics()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
"""


def run(arguments: list[str], kernels: str) -> tuple[float, str]:
    environment = os.environ | {"NUMBA_CACHE_DIR": kernels, "PYTHONPATH": sys.path[0]}
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout.strip()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as kernels:
        (first, _), (second, _) = run(FIRST_COMMAND, kernels), run(FIRST_COMMAND, kernels)
        print(f"The default comparison takes {first:.1f} s the first time, and {second:.1f} s the second.")
        print(f"Universal on 500 assets x 6,300 bars peaks at {run(['-c', LARGE_RUN], kernels)[1]} MB.")
