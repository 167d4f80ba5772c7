"""Where a study's stimuli come from. A study file's `kind` names one of these sources."""

from wuglab.registry import Registry
from wuglab.sources.base import StimulusSource

SOURCES = Registry(
    "kind of study",
    StimulusSource,
    {
        "table": "wuglab.sources.table:UserTable",
        "templates": "wuglab.sources.templates:CrossedTemplates",
        "contrast": "wuglab.sources.contrast:Contrast",
        "scope": "wuglab.sources.scope:Scope",
        "causalgym": "wuglab.sources.causalgym:CausalGymTasks",
    },
)
