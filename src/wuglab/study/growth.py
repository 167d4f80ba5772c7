"""What may be added to a run folder, and what makes a study another study."""

from collections.abc import Mapping
from typing import Any

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.store.runs import RunFolder
from wuglab.study.files import resolved
from wuglab.study.jobs import essence
from wuglab.study.spec import Study


def core(study: Study) -> dict[str, Any]:
    """What makes a study the study that it is."""
    return {
        key: value for key, value in essence(study).items() if key not in (*study.GROWING, *study.INCIDENTAL)
    }


def grow(study: Study, manifest: Mapping[str, Any], folder: RunFolder) -> Study:
    """The study together with what the folder has of it already: a run folder only grows."""
    if "compares" in manifest:
        raise WuglabError(f"{folder.path} holds a comparison of runs. Give another --out.")
    old = resolved(manifest["study"], str(folder.path / "manifest.json"))
    mine, theirs = core(study), core(old)
    begun = any(folder.job("").glob("[!.]*"))
    if mine != theirs and (begun or manifest["tables"]):
        key = next(key for key in (*mine, *theirs) if mine.get(key) != theirs.get(key))
        raise WuglabError(f"{folder.path} holds another study: its '{key}' differs. Give another --out.")
    if not manifest["tables"]:
        return study
    more: dict[str, Any] = {}
    for key in (key for key in study.GROWING if hasattr(study, key)):
        before, now = getattr(old, key), getattr(study, key)
        if isinstance(now, int):
            more[key], kept = max(before, now), before > now
        elif isinstance(now, list):
            more[key], kept = list(dict.fromkeys(before + now)), not set(before) <= set(now)
        elif before | now == now | before:
            more[key], kept = before | now, not set(before) <= set(now)
        else:
            raise WuglabError(f"{folder.path} holds another study: its '{key}' differ. Give another --out.")
        if kept:
            progress.say(f"{folder.path} has more '{key}' than asked for, and they are kept.")
    return study.model_copy(update=more)
