"""What is known of a model without its weights."""

from typing import Any

from wuglab.errors import WuglabError
from wuglab.models import families
from wuglab.models.frames import start_ids
from wuglab.models.pictures import PictureEncoder
from wuglab.models.tokens import Tokens


class Outline:
    """A model's kind, context length and tokenizer: enough to check that it can be given a table."""

    def __init__(
        self, name: str, network: Any, tokenizer: Any, processor: Any = None, image_splitting: bool = True
    ) -> None:
        config = network.config
        layers = (network.get_input_embeddings(), network.get_output_embeddings())
        if not hasattr(layers[1], "weight"):
            raise WuglabError(
                f"{type(network).__name__} has no output layer that predicts words. Load the model with its "
                "language-modelling head."
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise WuglabError(
                f"The tokenizer of {name} gives no character offsets. Use one with a tokenizer.json."
            )
        self.name, self.kind = name, families.kind_of(config)
        self.causal = self.kind in ("causal", "vision")
        self.context = families.context_length(config, tokenizer)
        self.tokens = Tokens(
            tokenizer,
            self.kind,
            [layer.weight.shape[0] for layer in layers],
            start_ids(network, tokenizer),
            processor and PictureEncoder(processor, config.image_token_id, image_splitting),
        )
        self.vocabulary = self.tokens.vocabulary
        mask = tokenizer.mask_token_id
        if self.kind == "masked" and (mask is None or mask >= self.tokens.known):
            raise WuglabError(f"{name} is a masked model with no mask token. Give it its own tokenizer.")
