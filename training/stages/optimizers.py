"""A stage's optimizer and its schedule."""

from typing import Any

from ..backend import Tensor, keras, tf
from ..recipe import Fitting


def optimizer_for(fitting: Fitting, steps: int) -> Any:
    schedules = keras.optimizers.schedules
    rate = {
        "none": fitting.learning_rate,
        "inverse-time": schedules.InverseTimeDecay(fitting.learning_rate, 1, 1e-6),
        "cosine": schedules.CosineDecay(fitting.learning_rate, steps),
    }[fitting.decay]
    kind = {"adam": FusedAdam, "rmsprop": keras.optimizers.RMSprop}[fitting.optimizer]
    return kind(rate, weight_decay=fitting.weight_decay or None)


class FusedAdam(keras.optimizers.Adam):
    """Keras's update in one kernel. Its dozen passes over the weights take most of a dense network's step."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )
