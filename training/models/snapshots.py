"""A network's architecture and weights in one artifact, so that no later release can change it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array, Arrays

from ..artifacts.digests import Digest
from ..artifacts.store import Artifacts
from ..backend import keras, precision

_PLAIN_MODULES = re.compile(r"keras(\.(layers|initializers|regularizers|constraints|src\.models\.functional))?")
_PLAIN_VALUES = {"__keras_tensor__", "__tuple__", "__numpy__"}
# These layers run code or read files when they are loaded.
_UNSAFE_CLASSES = re.compile(r"Lambda|function|.*(Wrapper|Lookup|Vectorization)|(TFSM|Jax|Flax)Layer")
_HALF_POLICY = re.compile(r'(?<="name": ")(mixed_)?b?float16(?=")|(?<="dtype": ")mixed_b?float16(?=")')


class Snapshots:
    def __init__(self, artifacts: Artifacts, own_layers: Mapping[str, Callable[[], Any]]) -> None:
        """`own_layers` makes those of our layers that need more than their configuration."""
        self.artifacts, self._own_layers = artifacts, own_layers
        self._loaded: dict[Digest, Any] = {}

    def save(self, model: Any, weights: Iterable[Array], code_key: str | None) -> Digest:
        """Only a network of the user's own file, which has a `code_key`, may be more than Keras can describe."""
        try:
            config = json.loads(in_float32(json.dumps(keras.saving.serialize_keras_object(model))))
            del config["config"]["name"]  # Keras numbers its names by what the process made before.
            self._require_plain(config, "the network")
            if code_key:
                self._built(config)
            entries = {"architecture": np.array(json.dumps(config))}
        except Exception:
            if not code_key:
                raise
            entries = {"built_by": np.array(code_key)}
        return self.artifacts.put_arrays(entries | numbered("weight", weights))

    def load(self, digest: Digest, build: Callable[[], Any]) -> Any:
        """In float32, and shared by all who ask. `build` serves a snapshot without an architecture."""
        if digest not in self._loaded:
            stored = self.artifacts.arrays(digest)
            with precision("float32"):
                if "architecture" in stored:
                    config = json.loads(stored["architecture"].item())
                    self._require_plain(config, str(self.artifacts.path(digest)))
                    model = self._built(config)
                else:
                    model = build()
            if weights := stored_weights(stored):
                model.set_weights(weights)
            self._loaded[digest] = model
        return self._loaded[digest]

    def _built(self, config: dict[str, Any]) -> Any:
        # They are made beforehand, since Keras cannot load one file in the middle of loading another.
        text = json.dumps(config)
        made = {
            name: [make() for _ in range(text.count(f'"class_name": "{name}"'))]
            for name, make in self._own_layers.items()
        }
        makers = {name: SimpleNamespace(from_config=lambda _, name=name: made[name].pop()) for name in made}
        config = config | {"config": {"name": None} | config["config"]}  # A functional model must have the key.
        return keras.saving.deserialize_keras_object(config, makers, safe_mode=True)

    def _require_plain(self, config: Any, source: str) -> None:
        """Keras's safe mode alone has been bypassed before."""
        if isinstance(config, dict) and (name := config.get("class_name")) and name not in _PLAIN_VALUES:
            is_stock = _PLAIN_MODULES.fullmatch(str(config.get("module"))) and not _UNSAFE_CLASSES.fullmatch(name)
            registered = config.get("registered_name")
            is_ours = keras.saving.get_registered_object(f"planner>{name}") and registered == f"planner>{name}"
            if not (is_stock or is_ours or (registered == name and name in self._own_layers)) or name.startswith("__"):
                raise InputError(f"{source}: it holds a {name}, and a snapshot holds only plain layers")
        for inner in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
            self._require_plain(inner, source)


def in_float32(config: str) -> str:
    """A configuration in JSON, with every layer's policy replaced. Layers pass theirs on to those that they make."""
    return _HALF_POLICY.sub("float32", config)


def numbered(prefix: str, arrays: Iterable[Any]) -> Arrays:
    return {f"{prefix}{index}": array for index, array in enumerate(arrays)}


def stored_weights(stored: Arrays, prefix: str = "weight") -> list[Array]:
    return [stored[f"{prefix}{index}"] for index in range(sum(name.startswith(prefix) for name in stored))]
