"""The one place that imports PyTorch."""

import sys
from typing import Any

# Triton crashes a process that has loaded TensorFlow. PyTorch imports it on the side, and does without on a CPU.
_modules: dict[str, Any] = sys.modules
_modules.setdefault("triton", None)

import torch  # noqa: E402

__all__ = ["torch"]
