"""Other people's attacks, each given its model as a compiled graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.files import Array
from planner.training.attacks.targets import margins
from planner.training.backend import tf

from .subjects import DATA, Attack

# Foolbox 3.3.4 calls a function that NumPy 2 removed.
np.find_common_type = lambda arrays, scalars: np.result_type(*arrays, *scalars)

import foolbox  # noqa: E402

BATCH = 128


def compiled(model: Any) -> Any:
    return tf.function(lambda images: model(images), input_signature=[tf.TensorSpec((None, *DATA.shape))])


def in_batches(attack: Attack) -> Attack:
    def batched(images: Array, labels: Array) -> Array:
        starts = range(0, len(images), BATCH)
        return np.concatenate(
            [images[:0], *(attack(images[at : at + BATCH], labels[at : at + BATCH]) for at in starts)]
        )

    return batched


def with_foolbox(attack: Any, model: Any) -> Attack:
    wrapped = foolbox.TensorFlowModel(compiled(model), bounds=(0, 1))
    return in_batches(lambda x, y: attack.run(wrapped, tf.constant(x), tf.constant(y, tf.int64)).numpy())


def ddn(model: Any) -> Attack:
    return with_foolbox(foolbox.attacks.DDNAttack(steps=100), model)


def deepfool(model: Any) -> Attack:
    return with_foolbox(foolbox.attacks.L2DeepFoolAttack(steps=50), model)


def carlini_wagner(model: Any) -> Attack:
    settings = {"binary_search_steps": 5, "steps": 400, "stepsize": 0.01, "initial_const": 0.01}
    return with_foolbox(foolbox.attacks.L2CarliniWagnerAttack(**settings), model)


def ddn_on_summed_hinges(models: Sequence[Any]) -> Attack:
    """Foolbox's DDN on a two-class stand-in, which answers wrongly once every hinge margin is zero."""
    current = tf.Variable(tf.zeros(0, tf.int32), shape=[None])

    def stand_in(images: Any) -> Any:
        margin = margins(tf.stack([model(images) for model in models], 1), current)
        worst = tf.reduce_max(margin, 1)
        # The gradient is the summed hinge's. Past the boundary that is zero, so the last margin takes over.
        loss = tf.where(worst > 0, tf.reduce_sum(tf.nn.relu(margin), 1), worst)
        lead = tf.stop_gradient(tf.sign(worst)) + (loss - tf.stop_gradient(loss))
        return tf.stack([lead, 0 * lead], 1)

    attack = ddn(stand_in)

    def on_batch(images: Array, labels: Array) -> Array:
        current.assign(labels)
        return attack(images, 0 * labels)

    return in_batches(on_batch)
