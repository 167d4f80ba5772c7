"""The jobs of a scope study, for one model."""

from wuglab.models.tokens import Tokens
from wuglab.study.jobs import Cost, Job, Subject
from wuglab.study.scope.behaviour import Cell, ask_multiple_choice, check_reading, score_readings
from wuglab.study.scope.directions import find_directions
from wuglab.study.scope.spec import Spec
from wuglab.study.scope.steering import steer_readings


def remarks(study: Spec, _: Tokens) -> list[str]:
    return [
        f"{len(study.item_table())} items in each of {len(study.inverse)} constructions and "
        f"{len(study.languages)} languages"
    ]


def plan(study: Spec, subject: Subject) -> list[Job]:
    items, masked = study.item_table().to_dict("records"), subject.kind == "masked"
    continued = 260 if masked else 16  # tokens computed for an item's two continuations
    cells = [
        Cell(code, study.language_files[code], construction, inverse, items)
        for code in study.languages
        for construction, inverse in study.inverse.items()
    ]

    def labels_of(cell: Cell) -> dict[str, str]:
        return {"language": cell.code, "construction": cell.construction}

    basis = {
        code: Job(
            check_reading,
            subject,
            {"cells": [c for c in cells if c.code == code]},
            labels={"language": code},
            cost=Cost(2000),
        )
        for code in study.languages
    }
    for cell in cells:
        basis[cell.name] = Job(
            score_readings,
            subject,
            {"cell": cell},
            labels=labels_of(cell),
            cost=Cost(len(items) * 4 * (continued + 16)),
        )
    jobs = list(basis.values())
    if "choice" in study.analyses and not masked:
        jobs += [
            Job(
                ask_multiple_choice,
                subject,
                {"cell": c, "skip_unread": study.skip_unread},
                {"reading": basis[c.code]},
                labels=labels_of(c),
                cost=Cost(len(items) * 50),
            )
            for c in cells
        ]
    steering = study.masked_steering if masked else study.steering
    pushes = 2 * len(steering.positions) * (1 + steering.random) * (1 + len(steering.alphas))
    for labels in study.labels if {"directions", "steering"} & set(study.analyses) else []:
        settings = {
            "cells": cells,
            "labels": labels,
            "min_class": study.min_class,
            "skip_unread": study.skip_unread,
        }
        found = Job(
            find_directions,
            subject,
            settings,
            basis,
            labels={"labels": labels},
            cost=Cost(len(cells) * len(items) * 15),
        )
        jobs.append(found)
        for cell in cells if "steering" in study.analyses else []:
            pushed = {"cell": cell, "labels": labels, "settings": steering}
            cost = Cost(steering.items * pushes * continued / 2)
            jobs.append(
                Job(
                    steer_readings,
                    subject,
                    pushed,
                    {"found": found},
                    labels={"labels": labels, **labels_of(cell)},
                    cost=cost,
                )
            )
    return jobs
