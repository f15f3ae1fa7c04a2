"""What only a process with TensorFlow can find out or fetch."""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

from planner.errors import InputError, PlannerError
from planner.files import Arrays

from ..artifacts.folder import locked
from ..backend import keras, tf
from .definitions import Machine
from .hardware import processor, usable_cores, visible_gpus

_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


@cache
def describe_machine() -> Machine:
    cpu = processor()
    gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    if gpus:
        fast_bfloat16 = gpus[0].get("compute_capability", (0, 0)) >= (8, 0)
    else:
        # Without both the instructions and oneDNN, bfloat16 is many times slower than float32.
        fast_bfloat16 = bool(_BFLOAT16_FLAGS & set(cpu.get("flags", ()))) and os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
    cores = f"{cpu.get('brand_raw', cpu['arch'])}, {usable_cores()} core{'s' * (usable_cores() > 1)}"
    return Machine(
        hardware=f"{gpus[0].get('device_name', 'GPU')}; {cores}" if gpus else cores,
        precision="mixed_bfloat16" if fast_bfloat16 else "float32",
        cores=usable_cores(),
        gpus=min(1, len(gpus)),
        has_unused_gpu=bool(visible_gpus()) and not gpus,
        versions={"tensorflow": tf.__version__, "keras": keras.__version__, "cleverhans": version("cleverhans")},
    )


def download(name: str) -> Arrays:
    folder = Path(os.environ.get("KERAS_HOME", "~/.keras"), "datasets").expanduser()
    try:
        # Without its cache folder, Keras would download to a temporary one each time.
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; set KERAS_HOME to a folder that {name} can go to") from error
    module = {"fashion-mnist": "fashion_mnist", "mnist": "mnist", "cifar-10": "cifar10"}[name]
    # Keras unpacks an archive in place on every load, under the eyes of any other reader.
    with locked(folder / f"{name}.lock"):
        try:
            (x_train, y_train), (x_test, y_test) = getattr(keras.datasets, module).load_data()
        except Exception as error:
            raise PlannerError(
                f"could not download {name}; is this machine offline? Give a local copy with --data PATH, named "
                f"{name}, or try --recipe quick, which needs no download. Keras said: {str(error)[:200]}"
            ) from error
    return {"x_train": x_train, "y_train": y_train, "x_test": x_test, "y_test": y_test}
