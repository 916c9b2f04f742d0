"""A function's source and assembly, as the rows of a table."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from cyclescope.api.annotate import AnnotatedInstruction, Annotation, Sources, annotation_of
from cyclescope.tui.session import Session

_CONTEXT = 5  # lines of source on either side of one that ran

Place = tuple[str, int]  # a file and a line


@dataclass(frozen=True, eq=False)
class Row:
    """An instruction, a line of source, or the name of a file."""

    text: str
    instruction: AnnotatedInstruction | None = None
    place: Place | None = None
    cycles: int = 0


@dataclass(frozen=True)
class Listing:
    annotation: Annotation
    rows: Mapping[str, list[Row]]  # for `both`, `assembly` and `source`
    destinations: Mapping[int, int]  # of the direct jumps and calls, by their address


def listing_of(session: Session, function: str) -> Listing:
    run = session.run
    annotation = annotation_of(run, function, session.profile.region)
    assembly = [Row(each.assembly, each, _place(each), each.cycles) for each in annotation.code]
    rows = {
        "both": list(_interleaved(assembly)),
        "assembly": assembly,
        "source": list(_source(assembly, Sources(run))),
    }
    ends = (block.ops[-1] for block in run.stored.recording.flow.blocks)
    destinations = {op.address: op.destination for op in ends if op.destination is not None}
    return Listing(annotation, rows, destinations)


def located(place: Place) -> str:
    return f"{posixpath.basename(place[0])}:{place[1]}"


def _place(instruction: AnnotatedInstruction) -> Place | None:
    return (instruction.file, instruction.line) if instruction.file and instruction.line else None


def _interleaved(assembly: list[Row]) -> Iterator[Row]:
    for place, group in groupby(assembly, lambda row: row.place):
        rows = list(group)
        if place and rows[0].instruction:
            text = " ".join((rows[0].instruction.source or "").split())
            yield Row(text, place=place)
        yield from rows


def _source(assembly: list[Row], sources: Sources) -> Iterator[Row]:
    """The lines that ran, with those around them. The dearest file comes first."""
    files: dict[str, Counter[int]] = {}
    for row in assembly:
        if row.place:
            files.setdefault(row.place[0], Counter())[row.place[1]] += row.cycles
    for path, cycles in sorted(files.items(), key=lambda item: -item[1].total()):
        lines = dict(enumerate(sources.lines(path), 1))
        near = {line + step for line in cycles for step in range(-_CONTEXT, _CONTEXT + 1)}
        shown = sorted(near & lines.keys() | cycles.keys())
        for previous, line in zip([-1, *shown], shown, strict=False):
            if line != previous + 1:
                yield Row(posixpath.basename(path) if previous < 0 else "…")
            yield Row(lines.get(line, "").rstrip().expandtabs(4), None, (path, line), cycles[line])
