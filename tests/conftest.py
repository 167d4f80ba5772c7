import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import wuglab

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip("the reference data are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def real():
    """Loads a pretrained model, once."""
    return cache(lambda name, **options: wuglab.load(name, dtype="float32", **options))


@pytest.fixture(scope="session")
def gpt2(real):
    return real("openai-community/gpt2")


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Two image files of different sizes."""
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for name, shape in (("a.png", (48, 48, 3)), ("b.png", (32, 80, 3))):
        Image.fromarray(random.integers(0, 255, shape, dtype=np.uint8)).save(folder / name)
    return folder / "a.png", folder / "b.png"


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Saves a tiny model to a folder, once."""
    import tiny

    return cache(lambda name, seed=0: tiny.save(name, tmp_path_factory.mktemp(name), seed))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and returns its status, output and errors."""
    from wuglab.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def undrawn(monkeypatch):
    """Skips drawing figures, in tests that are about something else."""
    monkeypatch.setattr("wuglab.report.build.export", lambda _: {"png": b""})


@pytest.fixture(scope="session")
def distilgpt2(real):
    return real("distilbert/distilgpt2")


@pytest.fixture(scope="session")
def samples():
    """Small files that are easy to misread."""
    return Path(__file__).parent / "fixtures/stimuli"


@pytest.fixture
def unscored(monkeypatch):
    """Fails the test if a model is run on stimuli."""
    for task in ("score.Scoring", "pairs.Comparison", "choose._Choice"):
        monkeypatch.setattr(f"wuglab.scoring.{task}.run", lambda *_: pytest.fail("the scoring began"))
