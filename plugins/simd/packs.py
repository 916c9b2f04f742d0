"""Lines up the nodes of a group's instances in lanes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cyclescope.extend import Op, Operator
from cyclescope.plugins.simd.graph import Node
from cyclescope.plugins.simd.instances import Group
from cyclescope.plugins.simd.kernel import Kernel, Result
from cyclescope.plugins.simd.lift import Place
from cyclescope.plugins.simd.memory import Lanes


@dataclass(frozen=True, slots=True)
class Pack:
    """Nodes that are computed alike, one for each lane."""

    members: tuple[int, ...]  # which instance of the group each lane belongs to
    nodes: tuple[Node, ...]

    @property
    def node(self) -> Node:
        return self.nodes[0]

    def arg(self, number: int) -> "Pack":
        return Pack(self.members, tuple(node.args[number] for node in self.nodes))

    @property
    def args(self) -> list["Pack"]:
        return [self.arg(number) for number in range(len(self.node.args))]

    def fits(self, bits: int, signed: bool) -> bool:
        return all(node.fits(bits, signed) for node in set(self.nodes))


@dataclass(frozen=True)
class Seed:
    """Results that leave together."""

    pack: Pack
    result: Result  # that of the first lane
    addresses: Lanes


class Layout:
    """Where the instances of a group found their data."""

    def __init__(self, group: Group) -> None:
        self._addresses = [each.stretch.addresses[each.span].tolist() for each in group]
        # Lanes from different runs of a loop see different values in the registers set between.
        self.runs = [0]
        self.reset: set[str] = set()
        self.between: list[Sequence[Op]] = []  # the code from each instance to the next
        for earlier, later in pairwise(group):
            between = later.stretch.ops[earlier.span.stop : later.span.start]
            self.between.append(between)
            self.runs.append(self.runs[-1] + bool(between))
            self.reset.update(name for op in between for name in op.writes)

    def address(self, member: int, place: Place) -> int:
        return int(self._addresses[member][place.position]) + place.offset


def alike_results(kernel: Kernel) -> list[list[Result]]:
    classes: dict[object, list[Result]] = defaultdict(list)
    for each in kernel.results:
        classes[kernel.shapes[each.value], each.bits, each.register].append(each)
    return list(classes.values())


def seeds(kernel: Kernel, layout: Layout, size: int, within: int) -> Iterator[Seed]:
    """A lane for each instance; or, `within` so many bits, also for each of its alike results."""
    for results in alike_results(kernel) if within else [[each] for each in kernel.results]:
        lanes = [
            (layout.address(member, each.place) if each.place else 0, member, each)
            for member in range(size)
            for each in results
        ]
        if within:
            lanes.sort(key=lambda lane: lane[0])
        step = within // results[0].bits or len(lanes)
        for start in range(0, len(lanes), step):
            addresses, members, chosen = zip(*lanes[start : start + step], strict=True)
            yield Seed(Pack(members, tuple(each.value for each in chosen)), chosen[0], addresses)


def users_of(kernel: Kernel, roots: Sequence[Seed]) -> dict[Pack, list[Pack | None]]:
    """Every pack that the seeds need, in program order, with its users. None is a seed."""
    users: dict[Pack, list[Pack | None]] = {}
    pending: list[tuple[Pack, Pack | None]] = [(seed.pack, None) for seed in roots]
    while pending:
        pack, user = pending.pop()
        if pack not in users and (
            pack.node.operator is not Operator.LOAD or pack.node in kernel.lookups
        ):
            pending += [(arg, pack) for arg in pack.args]
        users.setdefault(pack, []).append(user)
    return dict(sorted(users.items(), key=lambda pair: max(n.order for n in pair[0].nodes)))
