"""Whatever happens to a study's work, measuring again gives a study of the networks that are there."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from recipes import snapshots

from planner import load_study
from planner.training import load_defenses, revisions
from planner.training.catalogue import compression
from planner.training.datasets import load_dataset
from planner.training.models import networks
from planner.training.recipe_file import load_recipe
from planner.training.tasks import worker

pytestmark = pytest.mark.slow


def assert_true_to_its_networks(folder):
    """The clean row, and each image's shortest example, from the saved network and examples alone."""
    test, model = load_dataset(load_recipe("small.toml"), None).test[:40], load_defenses(folder)["pca"]
    study, shortest = load_study(folder), np.full(40, np.inf)
    assert study.matrix.clean == pytest.approx([100 * (np.argmax(model(test.scaled()), 1) == test.labels).mean()])
    assert study.matrix.clean > 50
    records = [json.loads(path.read_text()) for path in folder.glob("work/attacks/*.json")]
    made = [np.load(folder / "work/artifacts" / record["examples"]) for record in records if "examples" in record]
    for examples in test.scaled(), *made:
        norms = np.linalg.norm((examples - test.scaled()).reshape(40, -1), axis=1)
        shortest = np.minimum(shortest, np.where(np.argmax(model(examples), 1) != test.labels, norms, np.inf))
    assert study.evidence.smallest_norms([0]) == pytest.approx(shortest, abs=1e-5)


def with_other_axes(monkeypatch):
    """Another machine finds principal axes of other signs."""
    axes, signs = compression._principal_axes, np.resize([1, -1, -1], 81)
    monkeypatch.setattr(compression, "_principal_axes", lambda shop: [signs * part for part in axes(shop)])
    worker._loaders.clear()
    worker._runners.clear()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_one_file_may_be_lost_cut_short_or_redone_otherwise(cli, small, data):
    folder = small / "hurt"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(small / "study", folder)
    records, places = (
        sorted(folder.glob("work/*.json")),
        [sorted(folder.glob(f"work/{k}/*")) for k in ("stages", "attacks", "artifacts")],
    )
    path = data.draw(st.one_of(*map(st.sampled_from, [list(snapshots(folder).values()), records, *places])))
    if (kept := data.draw(st.sampled_from([None, 0, 0.5, 0.99]))) is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.MonkeyPatch.context() as patch:
        with_other_axes(patch)
        cli("measure", "--recipe", "small.toml", "--output", folder)
    worker._loaders.clear()
    assert_true_to_its_networks(folder)


def test_what_was_built_on_lost_weights_is_redone(cli, small, monkeypatch, trained_stages):
    snapshots(small / "study")["pca"].unlink()
    with_other_axes(monkeypatch)
    cli("measure", "--recipe", "small.toml", "--output", "study")
    worker._loaders.clear()
    assert trained_stages() == {"pca", "pca-clf"}
    assert_true_to_its_networks(small / "study")


def test_a_new_revision_retrains_and_leaves_a_deployment_as_it_is(cli, small, monkeypatch, trained_stages):
    cli("run", "schedule.json", "--output", "run")
    images = np.random.default_rng(0).random((5, 14, 14, 1), np.float32)
    before, entries = load_defenses("run")["pca"](images).numpy(), compression.catalogue

    def revised(recipe):
        component, *defenses = entries(recipe)
        return replace(component, stages=[component.stages[0], replace(component.stages[1], revision=2)]), *defenses

    monkeypatch.setattr(networks, "small_classifier", networks.perceptron)
    monkeypatch.setattr(compression, "catalogue", revised)
    worker._loaders.clear()
    cli("measure", "--recipe", "small.toml", "--output", "study")
    worker._loaders.clear()
    assert trained_stages() == {"pca-clf"}
    assert (load_defenses("run")["pca"](images).numpy() == before).all()


def test_a_new_revision_of_an_attack_redoes_it_and_old_examples_go(cli, small, monkeypatch):
    before = set(small.glob("study/work/attacks/*"))
    monkeypatch.setitem(revisions.ATTACKS, "pgd", 2)
    cli("measure", "--recipe", "small.toml", "--output", "study")
    after = set(small.glob("study/work/attacks/*"))
    assert len(before - after) == len(after - before) == 1


def test_only_what_is_needed_stays(small):
    """No checkpoint, and no shard of the user's images."""
    named = "".join(path.read_text() for path in small.glob("study/work/**/*.json"))
    assert all(path.name in named for path in small.glob("study/work/artifacts/*"))
    assert not any(b"'|u1'" in path.read_bytes()[:128] for path in small.glob("study/work/artifacts/*"))
    assert len(list(small.glob("study/work/stages/*"))) == len(snapshots(small / "study"))
