from cyclescope.extend import Window
from cyclescope.plugins.sampling import merged, pieces, positions
from tests.support.guest import assemble, record

# Three instructions, ten rounds of two, and two more; a hundred times over.
NESTED = """
    f:: li a0, 100
    1: nop
    nop
    li t0, 10
    2: addi t0, t0, -1
    bnez t0, 2b
    addi a0, a0, -1
    bnez a0, 1b
    ret
"""


def test_positions_fall_on_the_links_that_have_weight():
    flow = record(assemble(NESTED, "rv32imc"), "f").flow
    inner = [int(flow.blocks[k.block].address == k.successor) for k in flow.links]
    found = positions(flow, inner, 20)
    assert [*pieces(flow)][-1].end == flow.instructions == 2 + 100 * 25
    assert [place * 20 // 2500 for place in found] == list(range(20))
    # A place is known to within one path, which may begin before the loop does.
    assert {(place - 1) % 25 for place in found} <= {24, 0, *range(3, 21, 2)}
    assert len({(place - 1) % 25 for place in found}) > 4


def test_windows_that_touch_become_one():
    windows = [Window(50, 5), Window(0, 30), Window(10, 5), Window(30, 10)]
    assert merged(windows) == (Window(0, 40), Window(50, 5))
