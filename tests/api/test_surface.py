"""Nothing joins or leaves the public interface by accident."""

import re
from pathlib import Path

import cyclescope
from cyclescope import extend
from tests.api.surface import FILE, surface

DOCS = Path(__file__).parents[2] / "docs"


def test_the_public_interface_is_the_promised_one():
    """To add to it, run `python -m tests.api.surface`. What a release had must stay."""
    assert surface().splitlines() == FILE.read_text().splitlines()


def test_the_manual_names_all_of_it():
    pages = "".join(page.read_text() for page in DOCS.glob("*.md"))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    assert {*cyclescope.__all__, *extend.__all__} - named == set()
