"""Times whole commands, from start-up to the last line printed.

    python -m bench.speed.commands [--elf FILE]

The long run is McEliece on rv32imc, repeated to over four billion instructions, or else FILE.
Times are the best of three, with a warm build cache. Needs qemu-user.
"""

import argparse
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cyclescope
from bench.speed import runners
from bench.speed.programs import guest_program
from bench.speed.runners import CYCLESCOPE, Cost

_ROUNDS = 5
_WHAT_IFS = ("zbb", "mac", "gf", "keccak", "loops", "wide-memory", "issue", "simd", "gpu")


def best(arguments: Sequence[str | Path], database: Path | None = None) -> Cost:
    """With `database`, each try starts with none."""
    costs = []
    for _ in range(3):
        if database:
            database.unlink(missing_ok=True)
        costs.append(runners.process([*CYCLESCOPE, *arguments]))
    return min(costs, key=lambda cost: cost.seconds)


def row(what: str, figure: str, target: str) -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def short_commands(database: Path) -> None:
    row("`--help`", f"{best(['--help']).seconds:.2f} s", "0.3 s")
    run = best(["run", "x25519", "--db", database], database)
    row("`run x25519`, into a new database", f"{run.seconds:.2f} s", "1.5 s")


def long_run(elf: Path, database: Path) -> None:
    run = best(["run", elf, "--db", database], database)
    bare = min(runners.qemu(elf) for _ in range(3))
    size = f"{cyclescope.runs(db=database)[-1].instructions / 1e9:.2f} billion instructions"
    ratio = f"{run.seconds:.2f} s, {run.seconds / bare:.1f}x qemu-user's {bare:.2f} s"
    row(f"`run` of {size}", ratio, "6x")
    row("... its memory", f"{run.megabytes:.0f} MB", "400 MB")
    row("... its database", f"{database.stat().st_size / 1e6:.2f} MB", "50 MB")
    for extension in _WHAT_IFS:
        whatif = best(["whatif", "last", extension, "--db", database])
        row(f"... `whatif {extension}` on it", f"{whatif.seconds:.1f} s", "10 s")


def interruption(elf: Path, database: Path) -> None:
    """The worst of three, while the run is recorded and while it is timed."""
    arguments = [*CYCLESCOPE, "run", elf, "--db", database]
    whole, waits = runners.process(arguments).seconds, []
    for share in (0.4, 0.55, 0.7):
        child = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(share * whole)
        child.send_signal(signal.SIGINT)
        waits.append(runners.timed(child.wait))
        if cyclescope.runs(db=database)[-1].stop != "interrupted":
            raise SystemExit("the run was not stored as interrupted. Give a longer one with --elf.")
    row("... from Ctrl-C until it is stored and printed", f"{max(waits):.2f} s", "1 s")


def scaling(database: Path) -> None:
    short, long = (
        best(["run", guest_program("mceliece348864", "rv32imc", n), "--db", database], database)
        for n in (1, 10)
    )
    row("Ten times the instructions: time", f"{long.seconds / short.seconds:.1f}x", "11x")
    row("... memory", f"{long.megabytes / short.megabytes:.2f}x", "1.2x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elf", type=Path)
    elf = parser.parse_args().elf or guest_program("mceliece348864", "rv32imc", _ROUNDS)
    print("| Command | Measured | At most |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "bench.db")
        short_commands(database)
        long_run(elf, database)
        interruption(elf, database)
        scaling(database)


if __name__ == "__main__":
    main()
