"""What a probe sees when it executes a run again: instructions, addresses and values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class EventKind(IntEnum):
    """An instruction's events come in this order."""

    INSTRUCTION = 0  # `value` instructions ran before this one
    REGISTER = 1  # the `address`-th register asked for held `value` before the instruction
    READ = 2  # `size` bytes at `address`; the value is not known
    WRITE = 3  # `size` bytes at `address` became `value`


EVENT = np.dtype(
    [
        ("pc", "u8"),
        ("address", "u8"),
        ("value", "u8"),
        ("context", "u4"),  # an index into `Flow.contexts`
        ("depth", "u2"),  # frames on the call stack, modulo 65536
        ("kind", "u1"),
        ("size", "u1"),
    ]
)
Events = NDArray[np.void]


@dataclass(frozen=True)
class Window:
    """A stretch of a run, counted in instructions. It is widened to whole blocks."""

    start: int
    length: int

    def spread(self, count: int, length: int) -> tuple["Window", ...]:
        """`count` windows of `length`: one from the start of each equal part of this one."""
        return tuple(Window(self.start + n * self.length // count, length) for n in range(count))


@dataclass(frozen=True)
class Probe:
    """What to watch. An Arm instruction whose condition fails may give no event."""

    instructions: bool = False
    memory: bool = False
    # The registers to read before each instruction, by its address.
    registers: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    samples: int | None = None  # read registers at most this often at each address
    windows: tuple[Window, ...] | None = None  # in order; None for the whole run


# Executes the run again and yields arrays of EVENT. No array spans two windows.
Prober = Callable[[Probe], Iterator[Events]]
