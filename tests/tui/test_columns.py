"""What gives way where room is short."""

from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from cyclescope.tui.drawing.versus import Pair, pair_columns
from cyclescope.tui.look import fitted, named
from cyclescope.tui.widgets.columns import tabulate

LONG = "PQCLEAN_MCELIECE348864_CLEAN_pk_gen"


def test_a_name_loses_its_middle():
    assert fitted(named(LONG), 17).plain == "PQCL…CLEAN_pk_gen"
    assert fitted(Text.assemble("│ ", named(LONG), " 5%"), 14).plain == "│ PQ…pk_gen 5%"


@given(st.text("a漢\u0301\x1b", max_size=30), st.integers(1, 40))
def test_any_name_gets_exactly_its_width(name, width):
    assert fitted(named(name), width).cell_len == width


def test_a_name_gives_way_before_a_figure():
    pairs = [Pair(LONG, 4_000_000_000, 2_000_000_000)]
    _, line = tabulate(pair_columns("", "Before", "After"), pairs, 56)
    assert line.plain.split()[1:] == ["4,000,000,000", "2,000,000,000", "-50.00%"]
