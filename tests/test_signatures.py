"""What an editor and a type checker see of the public functions."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

import wuglab

FUNCTIONS = [name for name in wuglab.__all__ if inspect.isfunction(getattr(wuglab, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_is_named_and_described(name):
    function = getattr(wuglab, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert re.search(rf"^ +\*?{parameter.name}: ", inspect.getdoc(function) or "", re.MULTILINE)


def test_each_field_of_a_recipe_is_described():
    assert re.findall(r"^    (\w+): ", inspect.getdoc(wuglab.Recipe), re.MULTILINE) == list(
        wuglab.Recipe.model_fields
    )


def test_an_option_that_a_function_lacks_is_refused_unless_it_asks_for_nothing():
    model = tiny.model("gpt2")
    assert wuglab.generate(model, ["The"], 2, pll="word").equals(wuglab.generate(model, ["The"], 2))
    with pytest.raises(wuglab.WuglabError, match="no use for pll"):
        wuglab.generate(model, ["The"], pll="original")
    with pytest.raises(wuglab.WuglabError, match="no use for columns"):
        wuglab.suite(model, "suite.json", columns={"sentence": "text"})


PROGRAM = """
from typing import assert_type
import numpy as np
import wuglab
from wuglab import Direction, Site, counterfactuals, fit, read, score

site, pairs = Site(0, "a"), counterfactuals("gpt2", "base.csv", "source.csv", ["a"], separator="")
score({"small": "gpt2"}, ["Owls hunt."], "word", start="none", out="out.csv")
assert_type(read("gpt2", ["Owls hunt."], site), np.ndarray)
assert_type(read("gpt2", ["Owls hunt."], [site]), list[np.ndarray])
assert_type(fit(pairs, site, "probe", c=0.1), Direction)
assert_type(fit(pairs, [site]), list[Direction])
assert_type(fit(pairs, site, "atp", top=3), list[Direction])
wuglab.score("gpt2", ["Owls hunt."], nonsense=3)  # wrong
wuglab.effects("gpt2", "table.csv", regions=["a"])  # wrong
wuglab.scoer  # wrong
score("gpt2", ["Owls hunt."], chat=3)  # wrong
score(3, ["Owls hunt."])  # wrong
read("gpt2", ["Owls hunt."], site, pll="original")  # wrong
"""


def test_mypy_rejects_exactly_the_wrong_calls(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "src", program]
    printed = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", printed))) == wrong, printed
