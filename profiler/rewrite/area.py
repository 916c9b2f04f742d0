"""The size of hardware."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Area:
    """The size of some hardware, and where the figure comes from."""

    gates: int  # in gate equivalents: the area of a two-input NAND
    source: str = "stated by the plugin"


def total_area(areas: Sequence[Area | None]) -> Area | None:
    """None unless all are known."""
    known = [area for area in areas if area]
    if not known or len(known) < len(areas):
        return None
    sources = dict.fromkeys(area.source for area in known)
    return Area(sum(area.gates for area in known), "; ".join(sources))
