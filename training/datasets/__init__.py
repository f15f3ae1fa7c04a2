"""Images and labels, from a name or a path, split so that training never leaks into evaluation."""

from .splits import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
