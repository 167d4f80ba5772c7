"""The jobs of a contrast study, for one model."""

from collections.abc import Iterator

from wuglab.errors import WuglabError
from wuglab.learning.recipe import Recipe
from wuglab.models.tokens import Tokens
from wuglab.study.contrast import inspection, mechanisms, teaching, testing
from wuglab.study.contrast.spec import Spec
from wuglab.study.contrast.teaching import Course, Lesson
from wuglab.study.jobs import Cost, Job, Subject

_PAPER_IMAGES, _MATCHED_SEEDS = 5, 5


def _materials(study: Spec) -> testing.Materials:
    return testing.Materials(study.design, study.contrast.single_tokens, study.pool, study.chat)


def remarks(study: Spec, tokens: Tokens) -> list[str]:
    whole, kept = study.design.lists("test"), _materials(study).lists(tokens, "test")
    for split in study.splits:
        _materials(study).lists(tokens, split)
    return [
        "Test words kept as single tokens: "
        + ", ".join(f"{name} {len(kept[name])} of {len(whole[name])}" for name in whole)
    ]


def _anchors(study: Spec) -> list[str]:
    assert study.words
    return study.words.anchors or study.lexicon[study.contrast.slot]


def course(study: Spec, cue: str) -> Course:
    assert study.words
    names, recipe = study.words.names, study.recipe_for(cue)
    lessons = []
    for held_out in (False, True):
        if cue == "language" or (held_out and recipe.stopping == "pairs"):
            lessons.append(Lesson(names, study.chat, study.sentences(held_out)))
            continue
        assert study.vision
        vision, pictures = study.vision, []
        for source in (vision.pictures[level] for level in study.contrast.levels):
            available = len(source.files) or 10**9
            spare = min(vision.development_images, max(2, available // 4))
            taught = min(
                vision.images, available - spare, _PAPER_IMAGES if study.recipe == "paper" else available
            )
            pictures.append(
                (source, list(range(available - spare, available) if held_out else range(taught)))
            )
        lessons.append(Lesson(names, vision.prompt, captions=study.captions(), pictures=pictures))
    return Course(lessons[0], lessons[1], _anchors(study), recipe)


def _training_cost(taught: Course, runs: int) -> Cost:
    recipe, tokens = taught.recipe, 0.0
    if recipe.stopping == "pairs":
        tokens += 5 * len(taught.held_out.sentences)
    if recipe.loss == "sentence":
        tokens += 12 * (2 * recipe.batch * recipe.steps or 30)
    return Cost(tokens * runs * recipe.epochs / 2)


def _teaching(study: Spec, subject: Subject) -> tuple[list[Job], dict[str, list[Job]]]:
    """The jobs that lead up to the new words, and each condition's job for each seed."""
    assert study.words
    jobs, learned = [], {}
    for cue in study.cues:
        taught = course(study, cue)
        images = sum(
            len(numbers) for lesson in (taught.taught, taught.held_out) for _, numbers in lesson.pictures
        )
        lessons = {"taught": taught.taught, "held_out": taught.held_out}
        needs = {
            "states": Job(
                teaching.read_exposures,
                subject,
                lessons,
                labels={"condition": cue},
                cost=Cost(200 * images, images=images),
            )
        }
        cost = _training_cost(taught, len(taught.recipe.rates) * taught.recipe.sweep_seeds)
        sweep = Job(
            teaching.sweep_rates,
            subject,
            {"course": taught},
            dict(needs),
            labels={"condition": cue},
            cost=cost,
        )
        jobs += [needs["states"], *([sweep] if "sweep" in study.analyses or not taught.recipe.rate else [])]
        needs |= {} if taught.recipe.rate else {"sweep": sweep}
        shuffled = cue == max(study.cues)  # the images, if there are any
        for condition in [cue, "shuffled"] if shuffled else [cue]:
            settings = {"course": taught, "condition": condition}
            learned[condition] = [
                Job(
                    teaching.learn_words,
                    subject,
                    settings,
                    needs,
                    seed,
                    {"condition": condition},
                    _training_cost(taught, 1),
                )
                for seed in range(study.seeds)
            ]
    start = Recipe(start=taught.recipe.start, noise=taught.recipe.noise, centred=taught.recipe.centred)
    settings = {"names": study.words.names, "anchors": _anchors(study), "recipe": start}
    learned["untrained"] = [
        Job(teaching.start_words, subject, settings, seed=seed) for seed in range(study.seeds)
    ]
    return jobs, {
        name: learned[name] for name in ("language", "vision", "shuffled", "untrained") if name in learned
    }


def _tokens_after_slot(study: Spec, template: str) -> int:
    return max(1, len(template.partition(f"{{{study.contrast.slot}}}")[2].split()))


def _mechanisms(study: Spec, subject: Subject, words: list[dict[str, Job]]) -> Iterator[Job]:
    settings, paper = study.mechanisms, study.recipe == "paper"
    for layer in settings.layers or []:
        if not -subject.layers <= layer < subject.layers:
            raise WuglabError(
                f"'mechanisms.layers' has {layer}, but {subject.name} has layers 0 to {subject.layers - 1}."
            )
    layers = len(mechanisms.layers_of(settings, subject.layers))
    for number, template in enumerate(study.templates):
        if template not in study.causal_templates():
            continue
        protocol = mechanisms.Protocol(
            _materials(study), template.text, number, study.contrast.levels, settings, paper
        )
        length = _tokens_after_slot(study, template.text) * (12 if subject.kind == "masked" else 1)
        cost = Cost(
            settings.train_items * length * 16,
            steps=layers * settings.das_steps * ("das" in settings.methods),
        )
        fitted = Job(
            mechanisms.fit_directions, subject, {"protocol": protocol}, labels={"template": number}, cost=cost
        )
        yield fitted
        for seed, learned in enumerate(words[: settings.seeds or (1 if paper else _MATCHED_SEEDS)]):
            deal = seed if settings.test_items < study.pool else 0
            for needs in [{}, learned] if learned else [{}]:
                given, copies = {"fitted": fitted, **needs}, 2 * max(len(needs), 1)
                labels = {"seed": seed, "template": number}
                cost = Cost(copies * settings.test_items * (layers * len(settings.methods) / 2 + 2 * length))
                yield Job(
                    mechanisms.test_directions,
                    subject,
                    {"protocol": protocol, "deal": deal},
                    given,
                    None,
                    labels,
                    cost,
                )
                if not seed and "atp" in settings.methods:
                    circuits = len(settings.tops) * len(settings.components)
                    cost = Cost(
                        copies * min(settings.test_items, mechanisms.COMPONENT_ITEMS) * circuits * length
                    )
                    yield Job(
                        mechanisms.compare_components,
                        subject,
                        {"protocol": protocol},
                        given,
                        None,
                        labels,
                        cost,
                    )


def plan(study: Spec, subject: Subject) -> list[Job]:
    if study.cues and subject.kind == "masked":
        raise WuglabError(
            f"{subject.name} is not a causal model, which this study needs. Choose another --model."
        )
    if "vision" in study.cues and subject.kind != "vision":
        raise WuglabError(
            f"{subject.name} reads no images. Add --set cues=language, or use a vision-language model."
        )
    materials, contrast = _materials(study), {"name": study.contrast.name, "levels": study.contrast.levels}
    jobs = [Job(testing.count_words, subject, {"materials": materials})]
    words: list[dict[str, Job]] = [{}]
    if study.cues:
        earlier, learned = _teaching(study, subject)
        jobs += earlier + sum(learned.values(), [])
        words = [{condition: own[seed] for condition, own in learned.items()} for seed in range(study.seeds)]
    if "behaviour" in study.analyses:
        count, templates = min(study.items, study.pool), [template.text for template in study.templates]
        tokens = 2 * count * sum(_tokens_after_slot(study, template) for template in templates)
        for seed, own in enumerate(words):
            settings = {
                "materials": materials,
                "templates": templates,
                "count": count,
                "deal": seed if count < study.pool else 0,
            }
            for needs in [{}, own] if own else [{}]:
                jobs.append(
                    Job(
                        testing.test_behaviour,
                        subject,
                        settings,
                        needs,
                        labels={"seed": seed},
                        cost=Cost(tokens * max(len(needs), 1)),
                    )
                )
    if "movement" in study.analyses and study.words:
        plane = Job(
            inspection.map_real_words,
            subject,
            {"reference": study.words.reference or _anchors(study), **contrast},
        )
        jobs += [
            plane,
            *(
                Job(
                    inspection.measure_movement,
                    subject,
                    contrast,
                    {"plane": plane, **own},
                    labels={"seed": seed},
                )
                for seed, own in enumerate(words)
            ),
        ]
    if "generation" in study.analyses and study.words and study.words.prompts:
        cued: dict[str, Job] = {cue: words[0][cue] for cue in study.cues}
        jobs.append(
            Job(
                inspection.generate_text,
                subject,
                {"prompts": study.words.prompts, "chat": study.chat},
                cued,
                cost=Cost(3000),
            )
        )
    if "mechanisms" in study.analyses:
        jobs += _mechanisms(study, subject, words)
    return jobs
