"""What may be added to a run folder, and what makes a study another study."""

from collections.abc import Mapping
from typing import Any

from wuglab import progress
from wuglab.analyses.base import Analysis
from wuglab.errors import WuglabError
from wuglab.store.digests import digest
from wuglab.store.runs import RunFolder
from wuglab.study.spec import Study, resolved


def _computing(name: str, analysis: Analysis) -> dict[str, Any]:
    """The settings that an analysis's jobs read, by their dotted keys."""
    return {f"{name}.{key}": value for key, value in analysis if key not in analysis.reporting}


def _stimuli(study: Study) -> dict[str, Any]:
    return {
        "kind": study.setup.kind,
        "image_splitting": study.setup.image_splitting,
    } | study.stimuli.identity()


def study_digest(study: Study) -> str:
    """The same for studies that one folder could hold, unless they give an analysis other settings."""
    changed = {
        key: value
        for name, each in {**study.analyses, **study.idle}.items()
        for key, value in _computing(name, each).items()
        if value != type(each).model_fields[key.partition(".")[2]].get_default(call_default_factory=True)
    }
    return digest(_stimuli(study) | changed)


def _differing(study: Study, old: Study) -> str | None:
    """The first key in which the studies cannot both be right for one folder."""
    mine, theirs = _stimuli(study), _stimuli(old)
    for name in (name for name in old.analyses if name in study.analyses):
        mine |= _computing(name, study.analyses[name])
        theirs |= _computing(name, old.analyses[name])
    return next((key for key in (*mine, *theirs) if digest(mine.get(key)) != digest(theirs.get(key))), None)


def grow(study: Study, manifest: Mapping[str, Any], folder: RunFolder) -> Study:
    """The study together with what the folder has of it already: a run folder only grows."""
    if "compares" in manifest:
        raise WuglabError(f"{folder.path} holds a comparison of runs. Give another --out.")
    source = str(folder.path / "manifest.json")
    old = resolved(manifest["study"], source)
    if (key := _differing(study, old)) and (manifest["tables"] or any(folder.job("").glob("[!.]*"))):
        raise WuglabError(f"{folder.path} holds another study: its '{key}' differs. Give another --out.")
    if not manifest["tables"]:
        return study
    mine, theirs = study.settings(), old.settings()
    more = {name: theirs[name] for name in old.analyses if name not in study.analyses}
    for key in ("model", "analyses", *study.stimuli.growing):
        before, now = theirs[key], mine[key]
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
    return study if mine | more == mine else resolved(mine | more, source)
