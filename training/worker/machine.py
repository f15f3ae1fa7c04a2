"""The hardware that a worker runs on, and whether it had it to itself."""

import os
import time
from functools import cache
from importlib.metadata import version
from typing import Any

import cpuinfo
import psutil

from ..backend import keras, tf
from .cores import own_cores

_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
# Other processes may take this share of the cores before a timing counts as disturbed.
_TOLERATED_SHARE = 0.08
_CLOCK_SLACK_SECONDS = 0.04


@cache
def describe_machine() -> dict[str, Any]:
    cpu = cpuinfo.get_cpu_info()
    gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    if gpus:
        fast_bfloat16 = gpus[0].get("compute_capability", (0, 0)) >= (8, 0)
    else:
        # Without both the instructions and oneDNN, bfloat16 is many times slower than float32.
        fast_bfloat16 = bool(_BFLOAT16_FLAGS & set(cpu.get("flags", ()))) and os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
    processor = f"{cpu.get('brand_raw', cpu['arch'])}, {len(own_cores())} cores"
    return {
        "hardware": f"{gpus[0].get('device_name', 'GPU')}; {processor}" if gpus else processor,
        "precision": "mixed_bfloat16" if fast_bfloat16 else "float32",
        "versions": {"tensorflow": tf.__version__, "keras": keras.__version__, "cleverhans": version("cleverhans")},
    }


class Stopwatch:
    def __init__(self) -> None:
        self._cores = own_cores()
        self._started, self._others_before = time.perf_counter(), self._others_busy()

    def stop(self) -> tuple[float, bool]:
        """Wall-clock seconds, and whether other processes left our cores alone meanwhile."""
        seconds = time.perf_counter() - self._started
        allowed = _TOLERATED_SHARE * len(self._cores) * seconds + _CLOCK_SLACK_SECONDS
        return seconds, self._others_busy() - self._others_before <= allowed

    def _others_busy(self) -> float:
        times = [core for number, core in enumerate(psutil.cpu_times(percpu=True)) if number in self._cores]
        return sum(core.user + core.system + getattr(core, "nice", 0) for core in times) - time.process_time()
