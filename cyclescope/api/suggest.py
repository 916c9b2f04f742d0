"""The new instructions that would help a stored run the most."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cyclescope.api.common import FilePath, Report, RunReference
from cyclescope.api.estimate import failure_warning
from cyclescope.api.opened import open_run
from cyclescope.profiler.rewrite.suggest.rank import Candidate, Limits
from cyclescope.profiler.rewrite.suggest.rank import suggest as suggest_for

_ASSUMPTIONS = (
    "Each speedup is that of one instruction alone, from a checked rewrite of the run.",
    "Latencies follow a rule of thumb, and areas are estimated from the operators and the register "
    "ports. Set your own in the plugin.",
)


@dataclass(frozen=True)
class Suggestions(Report):
    core: str
    region: str | None
    baseline_cycles: int
    candidates: tuple[Candidate, ...]  # the best first
    evidence: str = "rewritten"
    assumptions: tuple[str, ...] = _ASSUMPTIONS
    warnings: tuple[str, ...] = ()


def suggest(
    run: RunReference = "last",
    *,
    core: FilePath | None = None,
    region: str | None = None,
    reads: int = 4,
    writes: int = 2,
    max_area: int | None = None,
    db: FilePath | None = None,
    plugins: Iterable[FilePath] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Suggestions:
    """Instructions within limits on register ports and gate equivalents, each with its plugin."""
    opened = open_run(run, core, db, plugins)
    scope = opened.scope(region)
    regions = {scope.name: scope.address} if scope.name and scope.address is not None else {}
    limits = Limits(reads, writes, max_area)
    baseline, found = suggest_for(
        opened.stored.recording, opened.core, limits, scope.name, regions, progress
    )
    return Suggestions(
        *(opened.core.spec, scope.name, baseline, found),
        assumptions=(*_ASSUMPTIONS, *opened.core_notices),
        warnings=failure_warning(opened),
    )
