"""What a study can ask of its stimuli. Each analysis has a folder here.

Its `__init__` holds its settings and plans its jobs, `jobs` runs the model, `inference` estimates and
concludes, and `section` shows. Only `jobs` imports torch, and only `section` the plotting library.
"""

from wuglab.analyses.base import Analysis
from wuglab.registry import Registry

_BUNDLED = {
    "scores": "scores:Scores",
    "effects": "effects:Effects",
    "learning": "learning:Learning",
    "sweep": "learning:Sweep",
    "behaviour": "behaviour:Behaviour",
    "production": "production:Production",
    "curve": "curve:Curve",
    "movement": "movement:Movement",
    "generation": "generation:Generation",
    "mechanisms": "mechanisms:Mechanisms",
    "causalgym": "causalgym:CausalGym",
    "scope": "scope:ScopeEffect",
    "readings": "readings:Readings",
    "choice": "choice:Choice",
    "directions": "directions:Directions",
    "steering": "steering:Steering",
}
ANALYSES = Registry("analysis", Analysis, {name: f"{__name__}.{place}" for name, place in _BUNDLED.items()})
