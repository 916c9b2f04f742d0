"""`rename` and `rm`."""

import pytest

import cyclescope
from tests.db.support import FIXTURE_RUNS, filled


@pytest.fixture(autouse=True)
def store(own_database):
    return filled(own_database)


def names():
    return [run.name for run in cyclescope.runs()]


def test_rename(cli):
    assert cli("rename", "reseeded", "before").out == "Renamed run 2 to before\n"
    assert cli("rename", "last", "é 2", "--json").json["id"] == len(FIXTURE_RUNS)
    assert names() == ["powers", "before", *FIXTURE_RUNS[2:-1], "é 2"]
    assert cyclescope.show("before").seed == 4


@pytest.mark.parametrize("name", ["", " ", "7", "LAST"])
def test_a_name_that_could_not_be_used_is_refused(cli, name):
    assert cli("rename", "1", name).status == 2
    assert names() == FIXTURE_RUNS


def test_rm_looks_every_run_up_before_it_removes_any(cli):
    last = len(FIXTURE_RUNS)
    assert [run["id"] for run in cli("rm", "last", last, "last", 1, "--json").json] == [last, 1]
    assert names() == FIXTURE_RUNS[1:-1]


def test_rm_of_a_shared_name_takes_the_latest(cli):
    cyclescope.rename(3, "powers")
    assert cli("rm", "powers").out == "Removed run 3: powers\n"


def test_one_unknown_run_saves_them_all(cli):
    result = cli("rm", "1", "raeder")
    assert result.status == 2 and "Nearest: reader" in result.err
    assert names() == FIXTURE_RUNS


def test_remove_takes_any_number_of_runs():
    assert cyclescope.remove() == []
    assert [run.name for run in cyclescope.remove(1, "call")] == ["powers", "call"]
