"""Writing a deployment as a model that needs nothing of ours."""

from .writing import Exported, export

__all__ = ["Exported", "export"]
