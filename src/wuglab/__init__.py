"""Linguistic experiments on language and vision-language models.

Each name is imported when it is first used, so that `import wuglab` does not import torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "errors": ["WuglabError"],
    "stimuli.tables": ["read_table"],
    "store.tables": ["write_table"],
    "store.values": ["Direction", "Site", "Words", "load_direction", "load_words"],
    "engine.loading": ["load"],
    "scoring.score": ["score"],
    "scoring.choose": ["choose"],
    "scoring.generate": ["generate"],
    "scoring.pairs": ["pairs"],
    "scoring.suite": ["suite"],
    "scoring.check": ["check"],
    "stats.accuracy": ["accuracy"],
    "stats.intervals": ["interval"],
    "stats.tests": ["equivalence_test", "paired_test"],
    "stats.mixed": ["mixed_model"],
    "learning.learn": ["learn"],
    "learning.recipe": ["Recipe"],
    "interventions.activations": ["read"],
    "interventions.steering": ["steer"],
    "interventions.counterfactuals": ["counterfactuals"],
    "interventions.effects": ["intervene"],
    "interventions.fitting": ["fit"],
    "interventions.methods": ["FitSettings", "Method"],
    "interventions.attribution": ["attribute"],
    "report.surprisal": ["plot_regions", "view"],
    "report.redraw": ["redraw"],
    "study.running": ["run"],
    "study.files": ["new"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'wuglab' has no attribute '{name}'")
    return getattr(import_module(f"wuglab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
