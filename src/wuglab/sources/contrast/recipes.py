"""What `recipe = NAME` stands for. A study's own keys come first."""

from typing import Any

from wuglab.learning.recipe import MATCHED, PAPER

RECIPES: dict[str, dict[str, Any]] = {
    # The paper's training, with both cues treated alike.
    "matched": {"learning": MATCHED},
    # The code of Studdiford and Misra (2026).
    "paper": {
        "learning": PAPER | {"reset_length": "vision"},
        "vision": {"most_images": 5, "own_captions": True},
        "mechanisms": {
            "seeds": 1,
            "push": 50.0,
            "correct_only": True,
            "turn_opposite": True,
            "choose_layers_on": "test",
            "every_fifth_layer": True,
        },
    },
}
