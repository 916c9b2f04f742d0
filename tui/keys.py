"""Key bindings, which the key bar, the help and the command palette all describe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen

Keys = list[BindingType]

NAMES = {name: name.title() for name in ("enter", "space", "tab", "home", "end", "f5")}
NAMES["escape"] = "Esc"


def key(keys: str, action: str, label: str = "", meaning: str = "", shown: str = "") -> Binding:
    """With a `label` it is in the key bar, and with a `meaning` in the help and the palette.

    Priority makes the app handle keys strictly in order, so that what is typed ahead of a slow
    terminal lands in the field that the key before it opened. A field still gets its letters.
    """
    return Binding(keys, action, label, bool(label), shown or None, priority=True, tooltip=meaning)


@dataclass(frozen=True)
class Offered:
    """An action that a key would run now."""

    node: DOMNode
    binding: Binding
    shown: str


def offered(screen: Screen[Any]) -> Iterator[Offered]:
    """Each action once, the focused widget's first."""
    seen = set()
    for node, binding, enabled, _ in screen.active_bindings.values():
        if (
            enabled
            and binding.priority
            and node is not screen.app
            and (node, binding.action) not in seen
        ):
            seen.add((node, binding.action))
            yield Offered(node, binding, _shown(screen, binding))


def _shown(screen: Screen[Any], binding: Binding) -> str:
    return binding.key_display or NAMES.get(binding.key) or screen.app.get_key_display(binding)
