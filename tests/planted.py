"""A tiny vision-language model, trained on a study's own grammar, so that what it knows is known."""

import random
import re

import tiny
import torch
import transformers as tf

from wuglab.stimuli.drawing import draw
from wuglab.stimuli.templates import entry_of, fill, list_of, slots_of


class Grammar:
    """Sentences in which real words stand where the study has its slot or its new words."""

    def __init__(self, study, controller):
        """The target agrees with the `controller`'s level: the slot's or an opposite word's. In a
        template that lacks it, the target is random."""
        self.stimuli, self.controller, self.random = study.stimuli, controller, random.Random(0)
        self.lists = {name: list(map(entry_of, own)) for name, own in self.stimuli.lexicon.items()}
        self.prompts = (
            study.analyses["production"].prompts_for(self.stimuli) if "production" in study.analyses else []
        )
        self.more = []

    def noun(self):
        return self.random.choice(self.lists[self.stimuli.contrast.slot])

    def item(self, template):
        feature, pick = self.stimuli.contrast, self.random.choice
        levels = {slot: pick((0, 1)) for slot in slots_of(template)}
        for target in (slot for slot in levels if list_of(slot) == feature.target):
            levels[target] = levels.get(self.controller, levels[target])
        return fill(
            template,
            {s: (e := pick(self.lists[list_of(s, self.lists)]))[n % len(e)] for s, n in levels.items()},
        )

    def exposure(self):
        text = self.random.choice(self.stimuli.sentences(False) + self.stimuli.sentences(True)[:30])
        for name, form in zip(self.stimuli.words.names, self.noun()):
            text = text.replace(name, form)
        return text

    def prompt(self):
        level, forms = self.random.choice((0, 1)), self.noun()
        text = self.random.choice(self.prompts)[level] + " " + forms[level]
        return fill(text, dict(zip(self.stimuli.contrast.levels, forms)))

    def sentences(self, count):
        makers = [lambda t=t: self.item(t.text) for t in self.stimuli.templates] * 2
        makers += [self.exposure, self.exposure, *[self.prompt] * bool(self.prompts), *self.more]
        return [self.random.choice(makers)() for _ in range(count)]

    def caption(self, level):
        return fill(self.random.choice(self.stimuli.vision.captions[:3]), {"word": self.noun()[level]})


def train(grammar, folder, steps=450):
    """Saves the model, and gives its folder. After a level's pictures, it expects that level's nouns."""
    stimuli, texts = grammar.stimuli, grammar.sentences(steps * 32)
    words = tuple(sorted({" " + word for text in texts for word in re.findall(r"\w+", text)}))
    processor, config = tiny.vision_parts("idefics3", {"hidden_size": 64, "head_dim": 16}, words)
    config.tie_word_embeddings = config.text_config.tie_word_embeddings = True
    config.vision_config.hidden_size = config.vision_config.intermediate_size = 32
    torch.manual_seed(0)
    network = tf.AutoModelForImageTextToText.from_config(config)
    pictures = [
        (
            level,
            processor(
                text="<s><image>",
                images=draw(source.draw, source.count, n),
                do_image_splitting=False,
                return_tensors="pt",
            ),
        )
        for level, (source, numbers) in enumerate(stimuli.pictures(False) if stimuli.vision else [])
        for n in numbers
    ]

    def loss(texts, **pixels):
        batch = processor.tokenizer(texts, padding=True, return_tensors="pt")
        labels = batch["input_ids"].where(batch["input_ids"] >= len(tiny.SPECIALS), -100)
        return network(**batch, **pixels, labels=labels).loss

    optimiser = torch.optim.AdamW(network.parameters())
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 3e-3 * min(1, (step + 1) / 20, 2 * (1 - step / steps))
        total = loss(["<s>" + text for text in texts[step::steps]])
        if pictures:
            captions = [processor.decode(own["input_ids"][0]) + grammar.caption(n) for n, own in pictures]
            total = total + loss(
                captions, pixel_values=torch.cat([own["pixel_values"] for _, own in pictures])
            )
        optimiser.zero_grad()
        total.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
    for part in (network, processor):
        part.save_pretrained(folder)
    return str(folder)
