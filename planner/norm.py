"""The norm in which radii are measured. Every sentence and label gets its name from here."""

NORM = "L2"


def radius_text(radius: float) -> str:
    return f"{NORM} {float(radius)}"
