"""Compares the cycles of runs whose stream was dropped with those of a full replay.

    python -m bench.streamless [SUBJECT...]

Each subject, by default some built-in workloads, is timed both ways on every core that runs it.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import cyclescope
from cyclescope.api.opened import open_run
from cyclescope.profiler.timing.model import time_flow

WORKLOADS = ("x25519", "p256", "ffdhe2048", "mlkem768")


def error(subject: str, core: str, database: Path) -> float:
    replayed = cyclescope.record(subject, core=core, db=database)
    run = open_run(replayed.id, db=database)
    recording = run.stored.recording
    timing = time_flow(replace(recording.flow, stream=None), run.core, recording.prober)
    return int(timing.cycles.sum()) / replayed.cycles - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", default=WORKLOADS)
    subjects = parser.parse_args().subjects
    print("| Core | Worst error | On |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for core in cyclescope.available("cores"):
            errors = {}
            for subject in subjects:
                try:
                    errors[subject] = error(subject, core.name, Path(folder, "bench.db"))
                except cyclescope.InputError:  # an ELF for another core
                    continue
            if errors:
                worst = max(errors, key=lambda subject: abs(errors[subject]))
                print(f"| `{core.name}` | {errors[worst]:+.2%} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
