"""What a measure or a run leaves in its folder about its networks, read back without TensorFlow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from planner.errors import InputError
from planner.schema import validate

from .store import NETWORKS_FILE, RUN_FILE, Store
from .worker.protocol import Setting


class Networks(BaseModel):
    setting: Setting
    stages: dict[str, str]
    """The key of each finished stage."""
    defenses: list[str]


@dataclass(frozen=True)
class Deployed:
    networks: Networks
    mix: dict[str, float]
    plan: dict[str, Any]


def read_networks(folder: Path, *, trust: bool) -> Networks:
    store = Store(folder)
    run = store.read_json(RUN_FILE)
    record = run.get("networks") if run else store.read_json(NETWORKS_FILE)
    if record is None:
        raise InputError(f"{folder}: no trained networks here; name a folder of `planner measure` or `planner run`")
    networks = validate(Networks, record, str(folder / (RUN_FILE if run else NETWORKS_FILE)))
    networks.setting.recipe.require_trust(trust, carries_code=networks.setting.code is not None)
    return networks


def read_deployment(folder: Path, *, trust: bool) -> Deployed:
    record = Store(folder).read_json(RUN_FILE)
    if not record or not record.get("mix"):
        raise InputError(f"{folder}: nothing is deployed here; `planner run SCHEDULE --output DIR` deploys a mix")
    deployed = validate(_Deployed, record, str(folder / RUN_FILE))
    networks = read_networks(folder, trust=trust)
    if not set(deployed.mix) <= set(networks.defenses) or min(deployed.mix.values()) <= 0:
        raise InputError(f"{folder / RUN_FILE}: mix: it must give positive shares to defenses that are trained")
    total = sum(deployed.mix.values())
    return Deployed(networks, {name: share / total for name, share in deployed.mix.items()}, deployed.plan)


class _Deployed(BaseModel):
    mix: dict[str, float]
    plan: dict[str, Any]
