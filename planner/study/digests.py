"""`digests.json`: which images a study was trained on, and which ones chose its plans."""

from typing import Annotated

from pydantic import Field

from ..schema import Format, Section

IMAGE_DIGEST_LENGTH = 16


class Digests(Section):
    """They let `run` notice other data, and `verify` keep to unused images."""

    format: Format = 1
    data: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    """Of the training images."""
    planning_images: Annotated[str, Field(pattern=rf"^([0-9a-f]{{{IMAGE_DIGEST_LENGTH}}})*$")]
    """A digest per image that planning used, concatenated."""
    model: Annotated[str, Field(pattern=r"^[0-9a-f]+$")] | None = None
    """Of the user's own model, its preprocessing and their Python file, if the recipe names any."""
