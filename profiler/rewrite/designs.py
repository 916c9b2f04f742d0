"""Turns `name:key=value` into the designs that an extension offers for a target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cyclescope.profiler.blame import blaming
from cyclescope.profiler.errors import InputError, PluginError, unknown
from cyclescope.profiler.isa.target import Target
from cyclescope.profiler.rewrite.area import Area, total_area
from cyclescope.profiler.rewrite.extension import (
    CoreChange,
    Design,
    Extension,
    Instruction,
    Part,
    Pass,
    Replacement,
)
from cyclescope.profiler.rewrite.semantics.datapath import compile_instruction
from cyclescope.profiler.rewrite.semantics.gates import estimated_area
from cyclescope.profiler.spec import Options, Spec, parse_spec

_P = TypeVar("_P", Instruction, Replacement, Pass, CoreChange)


@dataclass(frozen=True)
class Request:
    """An extension with the options that the user gave it."""

    extension: Extension
    spec: Spec
    options: Options


@dataclass(frozen=True, eq=False)
class Offer:
    """One design of one extension."""

    name: str
    spec: str  # selects this design alone
    design: Design

    def parts(self, kind: type[_P]) -> list[_P]:
        return [part for part in self.design.parts if isinstance(part, kind)]

    def area(self, target: Target) -> Area | None:
        """An instruction that states none has its area estimated."""
        if self.design.area:
            return self.design.area
        areas = [
            each.area or estimated_area(compile_instruction(each, target.bits, self.name))
            for each in self.parts(Instruction)
        ]
        return total_area([*areas, *(each.area for each in self.parts(Replacement))])


def resolve(specs: Iterable[str], extensions: Iterable[Extension]) -> tuple[Request, ...]:
    """Checks every name and option, before any work starts."""
    known = {extension.name.lower(): extension for extension in extensions}
    requests: dict[str, Request] = {}
    for text in specs:
        typed = parse_spec(text)
        extension = known.get(typed.name.lower())
        if extension is None:
            raise unknown("extension", typed.name, known, "See 'cyclescope list extensions'.")
        spec = Spec(extension.name, typed.options)
        if str(spec) in requests:
            raise InputError(f"{spec} is given twice. Give it once.")
        requests[str(spec)] = Request(extension, spec, spec.resolve(extension.parameters))
    return tuple(requests.values())


def offers(request: Request, target: Target) -> list[Offer]:
    name = request.extension.name
    with blaming(f"extension {name}"):
        made = request.extension.design(request.options, target)
        designs = [made] if isinstance(made, Design) else list(made or ())
    if not designs or not all(isinstance(design, Design) for design in designs):
        raise PluginError(f"the extension {name} must give a Design, or a list of them.")
    for design in designs:
        if not isinstance(design.parts, Sequence) or not all(
            isinstance(part, Part) for part in design.parts
        ):
            kinds = "Instruction, Replacement, Pass or CoreChange"
            raise PluginError(f"the parts of the extension {name} must be a list of {kinds}.")
    return [Offer(name, _spec_of(request.spec, design), design) for design in designs]


def _spec_of(given: Spec, design: Design) -> str:
    chosen = {key: str(value) for key, value in design.options.items()}
    return str(Spec(given.name, {**given.options, **chosen}))
