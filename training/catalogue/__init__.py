"""What can be trained, and the defenses made of it.

Each module here has a `catalogue(recipe)` function that yields components and defenses. A user's
own Python file has the same shape. This package imports TensorFlow, so only workers import it.
"""

from .declarations import Component, Defense
from .fit import Fit
from .stages import Compute, Examples
from .workshop import Workshop

__all__ = ["Component", "Compute", "Defense", "Examples", "Fit", "Workshop"]
