"""Measures `show --core` on stored runs of a billion instructions, start-up included.

    python -m bench.retime

Exits 1 if the loops take more than 2 s of processor time on any core.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

LIMIT_SECONDS = 2.0
CORES = {
    "rv32imc": ("ibex", "picorv32", "cv32e40p"),
    "armv7e-m": ("cortex-m4", "cortex-m7"),
    "aarch64": ("cortex-a53", "cortex-a72"),
}
# Schoolbook products: short loops with many exits, so a block is far shorter than in the workloads.
LOOPS = """
#include <stdint.h>
uint32_t a[12], b[12], r[24];
__attribute__((noinline)) void multiply(int n) {
    for (int i = 0; i < n; i++) {
        uint64_t carry = 0;
        #pragma clang loop unroll(disable) vectorize(disable)
        for (int j = 0; j < n; j++) {
            carry += (uint64_t)a[i] * b[j] + r[i + j];
            r[i + j] = carry;
            carry >>= 32;
        }
        r[i + n] = carry;
    }
}
int main(void) {
    for (volatile int n = 12;;) multiply(n);
}
"""
# One branch in about 40 instructions follows a coin, so a predictor's state never repeats.
RANDOM = """
#include <stdint.h>
volatile uint32_t a[8];
__attribute__((noinline)) void heads(void) { a[7] = 1; }
__attribute__((noinline)) void work(void) {
    #pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < 4; i++) a[i] += 3 * a[i + 1];
}
int main(void) {
    for (uint32_t x = 1;; work()) {
        x ^= x << 13, x ^= x >> 17, x ^= x << 5;
        if (x & 64) heads();
    }
}
"""
PROGRAMS = {"loops": LOOPS, "random": RANDOM}


def cyclescope(folder: str, *arguments: str) -> tuple[dict, float]:
    """The command's JSON, and the processor seconds that it took."""
    command = [Path(sys.executable).with_name("cyclescope"), *arguments, "--json"]
    before = sum(os.times()[2:4])
    result = subprocess.run([*command, "--db", "runs.db"], cwd=folder, capture_output=True)
    if not result.stdout:
        sys.exit(result.stderr.decode())
    return json.loads(result.stdout), sum(os.times()[2:4]) - before


def main() -> int:
    slowest = 0.0
    print("| Program | Core | Instructions | Cycles | Seconds |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for (name, source), (target, cores) in product(PROGRAMS.items(), CORES.items()):
            Path(folder, f"{name}.c").write_text(source)
            limit = ("--max-instructions", str(10**9))
            run, _ = cyclescope(folder, "run", f"{name}.c", "--target", target, *limit)
            if not run["stream_kept"]:
                sys.exit(f"the stream of {name} on {target} was not kept, so nothing is replayed")
            for core in cores:
                tries = [cyclescope(folder, "show", "last", "--core", core) for _ in range(3)]
                shown, seconds = min(tries, key=lambda each: each[1])
                counts = f"{shown['instructions']:,} | {shown['cycles']:,}"
                print(f"| {name} | {core} | {counts} | {seconds:.2f} |", flush=True)
                if source is LOOPS:
                    slowest = max(slowest, seconds)
    return slowest > LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main())
