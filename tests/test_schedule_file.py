"""The schedule's JSON, written and read."""

import json
from pathlib import Path

import pytest
from studies import write_example

from planner import InputError, load_study, plan
from planner.schedule_file import read_schedule

STORED = Path(__file__).parent / "fixtures" / "schedules"
DIGESTS = {"format": 1, "data": "0123abcd", "planning_images": "0123456789abcdef" * 3, "model": "ef01"}


def test_what_is_written_reads_back_whole(cli, tmp_path):
    cli("plan", "--budget=400", "--workers=2", "--min-clean=88", "--output", file := tmp_path / "plan.json")
    schedule = read_schedule(str(file))
    assert schedule.model_dump(mode="json") == json.loads(file.read_text())
    assert schedule.planned_seconds("dae") == 300
    assert schedule.run.digests is None


@pytest.mark.parametrize("file", sorted(STORED.glob("*.json")), ids=lambda file: file.stem)
def test_a_stored_schedule_reads_whole(file):
    stored, read = json.loads(file.read_text()), read_schedule(str(file))
    assert set(stored) <= set(plan(file.stem).to_dict())
    assert (read.mix, read.score) == (stored["mix"], stored["score"])
    assert read.order == [step["component"] for step in stored["steps"]]
    assert [option.mix for option in read.run.options] == [option["mix"] for option in stored["run"]["options"]]
    assert read.run.recipe == stored["run"]["recipe"]


def test_the_stored_plan_from_the_papers_tables_is_still_the_plan():
    read = read_schedule(str(STORED / "paper-fashion-mnist.json"))
    today = plan("paper-fashion-mnist", read.budget_seconds, min_clean=read.min_clean).to_dict()
    assert (today["mix"], today["score"]) == (pytest.approx(read.mix), pytest.approx(read.score))
    assert [step["component"] for step in today["steps"]] == read.order
    assert [list(option["mix"]) for option in today["run"]["options"]] == [list(o.mix) for o in read.run.options]


def test_digests_travel_with_copies_and_schedules(cli, tmp_path):
    folder = write_example(tmp_path / "study")
    (folder / "recipe.toml").write_text('data = "mnist"')
    (folder / "digests.json").write_text(json.dumps(DIGESTS))
    cli("init", tmp_path / "copy", "--study", folder)
    assert plan(tmp_path / "copy").to_dict()["run"]["digests"] == DIGESTS


@pytest.mark.parametrize("content", ["{", "[]", json.dumps(DIGESTS | {"planning_images": "abc"})])
def test_broken_digests_are_named(tmp_path, content):
    (write_example(tmp_path) / "digests.json").write_text(content)
    with pytest.raises(InputError, match=r"digests\.json: "):
        load_study(tmp_path)


def test_a_hand_written_studys_schedule_cannot_be_run(cli, tmp_path):
    cli("plan", "--study", write_example(tmp_path), "--output", tmp_path / "plan.json")
    with pytest.raises(InputError, match="hand-written"):
        read_schedule(str(tmp_path / "plan.json"))
