import pytest

import cyclescope
from tests.db.support import filled
from tests.support.guest import build

ROTATES = """
#include <cyclescope_custom.h>
unsigned rotate(unsigned low, unsigned high) { return cs_keccak_rot(low, high, 29); }
"""


def test_a_custom_instruction_shows_its_immediate(tmp_path):
    (tmp_path / "rotate.c").write_text(ROTATES)
    options = {"call": "rotate", "args": [0, 1], "extensions": ["keccak:shape=steps"]}
    assert cyclescope.record(tmp_path / "rotate.c", **options).result == 8
    assert cyclescope.annotate("last", "rotate").code[0].assembly == "keccak.rot a0, a0, a1, 29"


def test_a_function_outside_the_region_is_refused(own_database):
    filled(own_database)
    with pytest.raises(cyclescope.InputError, match="power did not run in multiply"):
        cyclescope.annotate("powers", "power", region="multiply")


def test_a_source_that_only_has_the_same_name_comes_with_a_notice(cli, tmp_path):
    (tmp_path / "f.elf").write_bytes(build('#line 1 "/gone/f.c"\nint f() { return 7; }', "rv32imc"))
    cli("run", "f.elf", "--call", "f")
    assert "/gone/f.c was not found, nor" in cli("annotate", "f", "f").err
    (tmp_path / "f.c").write_text("something else")
    result = cli("annotate", "f", "f")
    assert "something else" in result.out and "./f.c is shown for it" in result.err


def test_cycles_that_were_estimated_from_counts_say_so(cli, own_database):
    filled(own_database)
    assert "estimated from the counts" in cli("annotate", "board", "dot").err
