"""Plugins register workloads and cores, and one that fails is named."""

import signal

import pytest

import cyclescope
from cyclescope.api import interrupt
from cyclescope.profiler.timing.catalog import core_files
from tests.support.guest import build

PLUGIN = """from pathlib import Path
from cyclescope.extend import CheckError, Program, Region, Workload, hookimpl

HERE = Path(__file__).parent

def check(read):
    if read("result") != bytes([2 * read("value")[0]]):
        raise CheckError("result is not twice the value")

def build(request):
    regions = (Region("double", "twice", {"x": "value"}, {"y": "result"}),)
    inputs = lambda seed: {"value": bytes([seed])}
    return Program((HERE / "twice.elf").read_bytes(), regions, inputs, check)

@hookimpl
def cyclescope_workloads():
    return [Workload("twice", "Doubles a byte", build)]

@hookimpl
def cyclescope_cores():
    return [HERE / "my-core.toml"]
"""


@pytest.fixture
def plugin(tmp_path):
    source = """unsigned char value = 1, result;
        __attribute__((noinline)) void twice(void) { result = 2 * value + (value == 13); }
        int main(void) { twice(); return 0; }"""
    (tmp_path / "twice.elf").write_bytes(build(source, "rv32imc", has_main=True))
    ibex = next(path for path in core_files() if path.stem == "ibex")
    (tmp_path / "my-core.toml").write_text(ibex.read_text())
    (tmp_path / "doubler.py").write_text(PLUGIN)
    return tmp_path / "doubler.py"


def test_a_plugin_file_adds_a_workload_and_a_core(plugin):
    profile = cyclescope.record("twice", core="my-core", seed=21, plugins=plugin)
    assert (profile.verified, profile.regions[0].outputs) == (True, {"y": "2a"})


def test_an_installed_plugin_is_found_by_its_entry_point(plugin, tmp_path, monkeypatch):
    metadata = tmp_path / "doubler-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: doubler\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[cyclescope]\ndoubler = doubler\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "twice" in [entry.name for entry in cyclescope.available("workloads")]


def test_a_wrong_answer_fails_the_run_and_is_stored(plugin, cli):
    result = cli("run", "twice", "--seed", 13, "--plugin", plugin, "--json")
    assert (result.status, result.json["verified"]) == (1, False)
    assert "wrong answer: result is not twice" in result.err
    assert "WRONG" in cli("runs").out


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            "def build(request):",
            "def build(request):\n    1 / 0",
            r"ZeroDivisionError at .*doubler.py:11",
        ),
        ("HERE = ", "HERE = = ", r"SyntaxError at .*doubler.py:4"),
        ("def cyclescope_cores", "def cyclescope_core", "unknown hook 'cyclescope_core'"),
        ('Workload("twice"', 'Workload("x25519"', "'x25519', which exists"),
        ("@hookimpl\n", "", "has no hooks"),
    ],
)
def test_a_plugin_that_fails_is_named(plugin, old, new, complaint):
    plugin.write_text(PLUGIN.replace(old, new))
    with pytest.raises(cyclescope.PluginError, match=complaint):
        cyclescope.record("twice", plugins=[plugin])
    assert cyclescope.runs() == []


def test_ctrl_c_reaches_a_script_after_the_run_is_stored():
    with pytest.raises(KeyboardInterrupt):
        cyclescope.record("x25519", progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert cyclescope.runs()[0].stop == "interrupted"


@pytest.mark.parametrize("core", ["ibex", "ibex:dcache=1K,miss=9"])
def test_a_long_run_can_be_interrupted_while_it_is_timed(core, monkeypatch):
    whole = cyclescope.record("x25519", core=core)
    monkeypatch.setattr(interrupt, "_QUICKLY_TIMED", 0)
    cut = cyclescope.record("x25519", core=core, progress=lambda done: done == whole.instructions)
    assert (cut.stop, cut.instructions, cut.ok) == ("interrupted", whole.instructions, False)
    assert "had ended as 'exit'" in cut.message
    assert cyclescope.show(cut.id).cycles == whole.cycles


def test_every_public_name_can_be_imported():
    assert all(getattr(cyclescope, name).__doc__ for name in cyclescope.__all__)
