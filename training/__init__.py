"""Measuring studies and running schedules. Importing this package does not import TensorFlow."""

from .serving import Deployment, load_defenses

__all__ = ["Deployment", "load_defenses"]
