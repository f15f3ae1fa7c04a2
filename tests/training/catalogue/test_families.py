import sys

import pytest

from planner import load_study
from planner.training import catalogue
from planner.training.tasks import worker

pytestmark = pytest.mark.slow
FAMILY = """
from planner.schema import Section

from ..models.networks import chain, layers
from ..recipe import Fitting
from . import Component, Defense, Fit


class Settings(Section):
    width: int = 8


def catalogue(recipe):
    width = recipe.family("narrow", Settings).width

    def build(workshop):
        return chain(workshop.shape, layers.Flatten(), layers.Dense(width, "relu"), layers.Dense(workshop.classes))

    yield Component("narrow", [Fit("narrow", build, Fitting(epochs=2), settings=width)])
    yield Defense("narrow", ["narrow"], about=f"{width} units")
"""


def test_a_new_family_is_one_file_with_settings_of_its_own(cli, small, tmp_path, monkeypatch):
    (tmp_path / "narrow.py").write_text(FAMILY)
    monkeypatch.setattr(catalogue, "__path__", [*catalogue.__path__, str(tmp_path)])
    for name, table in {"good": "narrow.width = 5", "key": "narrow.with = 5", "family": "narow.width = 5"}.items():
        (small / f"{name}.toml").write_text(f'extends = "small.toml"\ndefenses = ["narrow"]\nfamilies.{table}')
    cli("measure", "--recipe", "good.toml")
    assert load_study("study").manifest.defenses["narrow"].about == "5 units"
    assert "did you mean 'width'" in cli("measure", "--recipe", "key.toml", status=2).stderr
    assert "did you mean 'narrow'" in cli("measure", "--recipe", "family.toml", status=2).stderr
    del sys.modules[f"{catalogue.__name__}.narrow"]
    worker._loaders.clear()
