"""Tests that the architecture page keeps up with the layout of the code."""

import re

from hookpost.local.template import ROOT

CORE = ROOT / "layers/core/hookpost_core"


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 10
    assert [
        name for name in named if not (CORE / name).exists() and not (ROOT / name).exists()
    ] == []
