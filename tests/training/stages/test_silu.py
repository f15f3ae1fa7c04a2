import numpy as np

from planner.training.backend import keras, tf
from planner.training.stages.anytime.silu import compile_silu_gradients


def test_values_and_gradients_are_those_of_keras():
    model = keras.Sequential([keras.Input([7]), keras.layers.Dense(5, "silu"), keras.layers.Dense(3, "tanh")])
    points = tf.constant(np.random.default_rng(0).normal(0, 4, (6, 7)), tf.float32)

    def answers():
        with tf.GradientTape() as tape:
            tape.watch(points)
            outputs = model(points)
        return outputs, *tape.gradient(outputs, [points, *model.trainable_variables])

    expected = answers()
    compile_silu_gradients(model)
    assert model.layers[0].activation is not keras.activations.silu
    for found, wanted in zip(answers(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
