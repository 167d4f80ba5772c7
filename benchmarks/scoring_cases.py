"""Scoring in wuglab and in its peers. Each function loads its model, and returns what is to be timed:
a function from a table and a batch size to the scores."""

import os

import numpy as np
import torch
import transformers


def wuglab_scorer(model, work):
    import wuglab

    loaded = wuglab.load(model, device="cpu")
    if work in ("pairs", "margins"):
        options = {"margin_only": True} if work == "margins" else {}
        return lambda table, _: wuglab.pairs(loaded, table, **options)["margin"].to_numpy()
    return lambda table, _: wuglab.score(loaded, table, "word" if work == "words" else "item")[
        "logprob"
    ].to_numpy()


def _texts(table):
    return [*table["sentence_good"], *table["sentence_bad"]]


def _margins(scores):
    good, bad = np.reshape(scores, (2, -1))
    return good - bad


def _batches(rows, size):
    """Sorted by length, which is the best case for a padded batch. Yields the rows' places too."""
    order = sorted(range(len(rows)), key=lambda i: len(str(rows[i])))
    for start in range(0, len(rows), size):
        yield order[start : start + size], [rows[i] for i in order[start : start + size]]


def _in_batches(rows, size, score):
    found = {}
    for places, batch in _batches(rows, size):
        found.update(zip(places, score(batch)))
    return [found[i] for i in range(len(rows))]


def lm_eval_scorer(model, work):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    peer = HFLM(model, device="cpu", dtype="float32")
    start = peer.tokenizer.bos_token

    def loglikelihoods(requests, size):
        peer.batch_size_per_gpu = size
        instances = [Instance("loglikelihood", {}, (start + a, b), i) for i, (a, b) in enumerate(requests)]
        return np.array([score for score, _ in peer.loglikelihood(instances, disable_tqdm=True)])

    def pairs(table, size):
        # Cut at the last shared word, so that its cache of contexts serves both members where it can.
        cuts = [
            max(os.path.commonprefix(pair).rfind(" "), 0)
            for pair in zip(table["sentence_good"], table["sentence_bad"])
        ]
        return _margins(
            loglikelihoods([(text[:cut], text[cut:]) for text, cut in zip(_texts(table), cuts * 2)], size)
        )

    def continuations(table, size):
        return loglikelihoods(list(zip(table["prefix"], " " + table["continuation"])), size)

    return {"pairs": pairs, "margins": pairs, "continuations": continuations}[work]


def minicons_scorer(model, work):
    from minicons.scorer import IncrementalLMScorer

    peer = IncrementalLMScorer(model, "cpu", dtype=torch.float32)

    def total(scores):
        return scores.sum().item()

    def pairs(table, size):
        return _margins(
            _in_batches(_texts(table), size, lambda batch: peer.sequence_score(batch, total, bos_token=True))
        )

    def continuations(table, size):
        rows = list(zip(table["prefix"], table["continuation"]))
        return np.array(
            _in_batches(
                rows,
                size,
                lambda b: peer.conditional_score(*map(list, zip(*b)), reduction=total, bos_token=True),
            )
        )

    def words(table, size):
        """Without the boundary correction, which wuglab computes as well."""
        found = []
        for tokens in _in_batches(
            list(table["sentence"]), size, lambda batch: peer.token_score(batch, bos_token=True)
        ):
            for index, (token, score) in enumerate(tokens[1:]):
                found += [score] if not index or token[0] in "Ġ " else [found.pop() + score]
        return np.array(found)

    return {"pairs": pairs, "margins": pairs, "continuations": continuations, "words": words}[work]


def plain_masked_scorer(model, _):
    """What minicons' masked scorer does: a batch of masked copies through the whole model."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForMaskedLM.from_pretrained(model, dtype=torch.float32)

    @torch.no_grad()
    def logprobs(batch):
        inputs = tokenizer.pad({"input_ids": [ids for ids, _, _ in batch]}, return_tensors="pt")
        rows, places, targets = range(len(batch)), [copy[1] for copy in batch], [copy[2] for copy in batch]
        return network(**inputs).logits[rows, places].log_softmax(-1)[rows, targets].tolist()

    def score(table, size):
        copies, owners = [], []
        for row, sentence in enumerate(table["sentence"]):
            encoded = tokenizer(sentence)
            ids, words = encoded["input_ids"], encoded.word_ids()
            for place in range(1, len(ids) - 1):
                masked = [
                    tokenizer.mask_token_id if i >= place and words[i] == words[place] else token
                    for i, token in enumerate(ids)
                ]
                copies.append((masked, place, ids[place]))
                owners.append(row)
        order = sorted(range(len(copies)), key=lambda i: len(copies[i][0]))
        values = [
            v
            for start in range(0, len(order), size)
            for v in logprobs([copies[i] for i in order[start : start + size]])
        ]
        return np.bincount(np.array(owners)[order], values)

    return score


SCORERS = {
    "wuglab": wuglab_scorer,
    "lm-eval": lm_eval_scorer,
    "minicons": minicons_scorer,
    "plain loop": plain_masked_scorer,
}
