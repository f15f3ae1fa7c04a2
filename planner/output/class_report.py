"""Results by class, as plans, `evaluate` and `verify` show them."""

from collections.abc import Callable, Mapping

from ..errors import some_of
from ..scoring.classes import NOTABLE_LOSS, Breakdown, Proportion
from .document import Block, Cell, Table, interval_cell

MOST_CLASSES = 20


def class_blocks(
    attacked: Mapping[str, Breakdown],
    clean: Breakdown,
    baseline: Breakdown | None = None,
    proved: Breakdown | None = None,
) -> list[Block]:
    """A table, and what to read it against. `attacked` is keyed by column title. All are of the same images."""
    columns = {"Clean, undefended (%)": baseline, "Clean (%)": clean, "Certified (%)": proved}
    plain = {title: figures for title, figures in columns.items() if figures}

    def row(title: str, part: Callable[[Breakdown], Proportion]) -> list[Cell]:
        cells: list[Cell] = [title, part(clean).images, *(part(figures).percent for figures in plain.values())]
        for figures in attacked.values():
            cells += [part(figures).percent, interval_cell(part(figures).interval)]
        return cells

    def class_row(name: str) -> list[Cell]:
        return row(name, lambda figures: figures.classes[name])

    shown, notes = list(clean.classes), [_majority_text(clean)]
    if len(shown) > MOST_CLASSES:
        ranking = next(iter(attacked.values()), clean).classes
        notes.append(f"These are the weakest {MOST_CLASSES} of {len(shown):,} classes; the JSON has all.")
        shown = sorted(shown, key=lambda name: ranking[name].percent)[:MOST_CLASSES]
    if clean.absent:
        notes.append(f"No image is of {some_of(clean.absent)}, so the balanced figure leaves that out.")
    headers = ["Class", "Images", *plain, *(header for title in attacked for header in (title, "95% interval"))]
    totals = [row("Overall", lambda figures: figures.overall), row("Balanced", lambda figures: figures.balanced)]
    return [Table(headers, [*map(class_row, shown), *totals]), " ".join(notes)]


def loss_text(losses: Mapping[str, float], baseline_name: str = "the undefended model") -> str:
    """A clause for the result of `class_losses`. Empty if there are none."""
    if not losses:
        return ""
    classes = "a class loses" if len(losses) == 1 else f"{len(losses)} classes lose"
    named = some_of(f"{name} ({points:.1f} points)" for name, points in losses.items())
    return f"{classes} more than {NOTABLE_LOSS} points of clean accuracy compared with {baseline_name}: {named}"


def _majority_text(clean: Breakdown) -> str:
    return (
        f"Balanced is the mean of the classes. Always answering the commonest class ({clean.commonest}) would hold "
        f"{clean.majority:.2f}% overall and {100 / len(clean.classes):.2f}% balanced."
    )
