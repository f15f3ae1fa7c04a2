"""From a setting and snapshots to Keras models."""

from typing import Any

from planner.errors import InputError, unknown_name
from planner.files import Array, Arrays
from planner.norm import Norm

from ..artifacts.digests import Digest, key_of
from ..artifacts.store import Artifacts
from ..backend import precision
from ..catalogue import families
from ..certificates import checked_radii
from ..graph import TrainingGraph
from ..models.model_file import open_model
from ..models.networks import pipeline
from ..models.snapshots import Snapshots, stored_weights
from ..models.user_model import UserModel
from ..setting import Networks, Results, Setting
from ..stages.registry import Registry
from ..stages.user_code import run_user_code
from ..stages.workshop import Workshop


class Loader:
    """It runs the user's own file and model, so they must have been named or trusted."""

    def __init__(self, setting: Setting, artifacts: Artifacts, earlier: Loader | None = None) -> None:
        """What an `earlier` one has loaded is kept, if this setting merely lists other defenses."""
        self.setting, self.artifacts, modules = setting, artifacts, families()
        known = [*modules, *(["own"] if setting.code else [])]
        for name in setting.recipe.families.keys() - set(known):
            raise InputError(f"recipe {setting.recipe.name}: families: " + unknown_name("family", name, known))
        users_own, self.custom_objects = run_user_code(setting)
        built_in = (entry for module in modules.values() for entry in module.catalogue(setting.recipe))
        self.registry = Registry(setting, built_in, users_own)
        self._snapshots = Snapshots(artifacts, {"UserModel": self.user_model})
        self._defenses: dict[object, Any] = {}
        self._given: dict[str, bytes] = {}
        if earlier and _but_for_defenses(earlier.setting) == _but_for_defenses(setting):
            self._snapshots, self._defenses, self._given = earlier._snapshots, earlier._defenses, earlier._given

    def users_file(self) -> Any:
        assert self.setting.classifier
        content = self.artifacts.read(self.setting.classifier)
        return open_model(content, str(self.setting.recipe.classifier), self.custom_objects)

    def user_model(self) -> UserModel:
        return UserModel(self.users_file(), self.setting)

    def workshop(self, results: Results) -> Workshop:
        return Workshop(self.setting, self.registry.builders, self._snapshots, self.user_model, results)

    def training_graph(self, train_images: int) -> TrainingGraph:
        def given(stage: str) -> Digest:
            if stage not in self._given:
                self._given[stage] = self.artifacts.read(self.snapshot(stage, {}, {}))
            return self.artifacts.put(self._given[stage])

        return self.registry.training_graph(train_images, given)

    def snapshot(self, stage: str, results: Results, state: Arrays) -> Digest:
        """A stage's last state, joined with its architecture."""
        with precision("float32"):
            model = self.workshop(results).untrained(stage)
        if weights := stored_weights(state):
            model.set_weights(weights)
        code = self.registry.code_of(stage)
        return self._snapshots.save(
            model, model.get_weights() if weights else [], key_of(stage, code) if code else None
        )

    def defense(self, networks: Networks, name: str) -> Any:
        """Equal contents give the same object, so that attacks on it keep their graphs."""
        if (contents := networks.contents(name)) not in self._defenses:
            with precision("float32"):
                parts = map(self.workshop(networks.stages).part, networks.defenses[name])
                self._defenses[contents] = pipeline(self.setting.shape, *parts)
        return self._defenses[contents]

    def has_certificate(self, name: str) -> bool:
        return name in self.registry.defenses and self.registry.defenses[name].certificate is not None

    def certified_radii(self, networks: Networks, name: str, images: Array, norm: Norm) -> Array:
        """Within which each answer cannot change, right or wrong."""
        certificate = self.registry.defenses[name].certificate
        assert certificate
        return checked_radii(certificate, self.defense(networks, name), images, norm, name)


def _but_for_defenses(setting: Setting) -> dict[str, Any]:
    return setting.model_dump(exclude={"recipe": {"anytime", "defenses"}})
