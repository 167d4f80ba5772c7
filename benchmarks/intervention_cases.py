"""A sweep of interventions in wuglab and in pyvene, with the same data, start, order, loss and steps.

Each returns what is to be timed: a function from a list of (layer, region) to the held-out odds of each
method there.
"""

import numpy as np
import stimuli
import torch
import transformers

import wuglab
from wuglab.interventions.das import batches, warmed_up
from wuglab.interventions.edits import Intervention
from wuglab.interventions.effects import effects
from wuglab.interventions.methods import method_named
from wuglab.probing.directions import fit_direction, random_basis

RATE, BATCH = 5e-3, 4


def wuglab_sweep(model, methods, steps, train, test):
    loaded = wuglab.load(model, device="cpu")

    def sweep(places):
        training, testing = (
            wuglab.counterfactuals(loaded, *stimuli.agreement_pairs(count, split), stimuli.REGIONS)
            for count, split in ((train, "train"), (test, "test"))
        )
        sites = [wuglab.Site(*place) for place in places]
        settings = {"steps": steps, "batch": BATCH, "rate": RATE, "c": 1e-3}
        taken = {m: {k: v for k, v in settings.items() if k in method_named(m).settings} for m in methods}
        found = [wuglab.fit(training, sites, method, **taken[method]) for method in methods]
        before, after = effects(
            testing, [Intervention([d]) for directions in zip(*found) for d in directions]
        )
        return (after - before).mean(1)

    return sweep


class _Examples:
    """Each pair in both directions, in wuglab's order, as right-padded tensors."""

    def __init__(self, tokenizer, count, split):
        self.tokenizer = tokenizer
        sides = [side.to_dict("records") for side in stimuli.agreement_pairs(count, split)]
        self.rows = [pair[::way] for pair in zip(*sides) for way in (1, -1)]

    def _length(self, row, region):
        words = [row[name] for name in stimuli.REGIONS[: stimuli.REGIONS.index(region) + 1]]
        return len(self.tokenizer(" ".join(words))["input_ids"])

    def batch(self, examples, region):
        """For the bases and then the sources: inputs, the site's places, the last places, and the labels."""
        made = []
        for rows in zip(*(self.rows[i] for i in examples)):
            texts = [
                self.tokenizer.bos_token + " ".join(row[name] for name in stimuli.REGIONS) for row in rows
            ]
            inputs = dict(self.tokenizer(texts, padding=True, return_tensors="pt"))
            labels = torch.tensor([self.tokenizer(" " + row["label"])["input_ids"][0] for row in rows])
            made.append(
                (
                    inputs,
                    [[self._length(row, region)] for row in rows],
                    inputs["attention_mask"].sum(1) - 1,
                    labels,
                )
            )
        return made


def pyvene_sweep(model, methods, steps, train, test):
    import pyvene

    tokenizer = transformers.AutoTokenizer.from_pretrained(model, padding_side="right")
    tokenizer.pad_token = tokenizer.eos_token
    network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).eval()
    network.config.use_cache, width = False, network.config.hidden_size
    training, testing = _Examples(tokenizer, train, "train"), _Examples(tokenizer, test, "test")

    def wrapped(layer, intervention):
        made = pyvene.IntervenableModel(
            {"layer": layer, "component": "block_output", "intervention": intervention}, network
        )
        made.disable_model_gradients()
        return made

    def along(basis):
        intervention = pyvene.LowRankRotatedSpaceIntervention(embed_dim=width, low_rank_dimension=1)
        intervention.rotate_layer.weight = torch.tensor(basis).T.contiguous()
        return intervention

    def edited(intervenable, batch):
        (base, at, last, _), (source, source_at, _, _) = batch
        output = intervenable(base, [source], {"sources->base": ([source_at], [at])})[1]
        return output.logits[range(len(last)), last]

    def das(layer, region):
        intervention = along(random_basis(1, width, 0))
        intervenable, optimiser = wrapped(layer, intervention), torch.optim.Adam(intervention.parameters())
        for step, examples in enumerate(batches(len(training.rows), steps, BATCH, 0)):
            batch = training.batch(examples, region)
            optimiser.param_groups[0]["lr"] = RATE * warmed_up(step, steps)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(edited(intervenable, batch), batch[1][3]).backward()
            optimiser.step()
        return intervention

    @torch.no_grad()
    def collected(layer, region):
        collector, found = wrapped(layer, pyvene.CollectIntervention(embed_dim=width)), []
        for start in range(0, len(training.rows), 50):
            (base, at, _, _), _ = training.batch(range(start, min(start + 50, len(training.rows))), region)
            found.append(
                torch.cat(
                    [x.reshape(-1, width) for x in collector(base, unit_locations={"base": [at]})[0][1]]
                )
            )
        return torch.cat(found).numpy(), np.arange(len(training.rows)) % 2 == 1

    def sweep(places):
        odds, before = [], None
        for layer, region in places:
            batch = testing.batch(range(len(testing.rows)), region)
            (base, _, last, own), (_, _, _, other) = batch
            rows, activations = range(len(last)), collected(layer, region) if len(methods) > 1 else None
            if before is None:
                with torch.no_grad():
                    before = network(**base).logits[rows, last]
            for method in methods:
                if method in ("das", "whole"):
                    intervention = (
                        das(layer, region) if method == "das" else pyvene.VanillaIntervention(embed_dim=width)
                    )
                else:
                    intervention = along(
                        random_basis(1, width, 0, layer)
                        if method == "random"
                        else fit_direction(method, *activations, c=1e-3)[None]
                    )
                with torch.no_grad():
                    change = edited(wrapped(layer, intervention), batch) - before
                odds.append((change[rows, other] - change[rows, own]).mean().item())
        return np.array(odds)

    return sweep


SWEEPS = {"wuglab": wuglab_sweep, "pyvene": pyvene_sweep}
