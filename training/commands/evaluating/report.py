"""An evaluation in words, and as one HTML file for a reviewer."""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import batched

import numpy as np

from planner.norm import distance_text, norm_label, radius_number
from planner.output.class_report import class_blocks, loss_text
from planner.output.document import Block, Cell, Facts, Heading, Table, as_html, as_markdown, as_text, interval_cell
from planner.output.exports import as_json
from planner.output.sentences import bracket_text, lacking_text
from planner.output.study_reports import BAND_KEY

from ...effort import Effort
from .evaluation import Evaluation, Robustness

FORMATS = ("text", "json", "markdown", "html")
_CAVEAT = "Accuracies that are not certified are upper bounds, set by the attacks tried, for one query per image."


def rendered(found: Evaluation, file_format: str, *, with_examples: bool = True) -> str:
    if file_format == "json":
        return as_json(found.to_dict())
    if file_format == "html":
        return _html(found, with_examples)
    blocks = [_answer(found), *_summary(found), *_classes(found), *_hardening(found), _CAVEAT]
    return as_text(blocks) if file_format == "text" else as_markdown([*blocks, *_method(found)])


def _answer(found: Evaluation) -> str:
    subject = found.subject
    verb = "holds" if found.is_finished else "holds, so far, at most"
    held = " and ".join(f"{threat.worst_case:.2f}% at {threat.title}" for threat in found.threats)
    name = subject.name if subject.mix is None else f"The deployed {'mix' if len(subject.mix) > 1 else 'defense'}"
    return f"{name} {verb} {held}, on {found.images:,} test images{subject.which_images}."


def _summary(found: Evaluation) -> list[Block]:
    is_mix, undefended = len(found.subject.mix or ()) > 1, found.undefended_unattacked
    headers = ["Attack", "Holds (%)", "95% interval", "Balanced (%)"]
    is_certified = any(threat.proved for threat in found.threats)
    headers += ["Certified (%)", "95% interval"] if is_certified else []
    headers += ["With retries (%)"] if is_mix else []
    headers += ["Undefended (%)"] if undefended else []
    clean = "Clean", found.unattacked, None, None, undefended
    attacked = ((t.title, t.held, t.proved, t.retries, t.undefended) for t in found.threats)
    rows = []
    for title, held, proved, retries, baseline in clean, *attacked:
        cells: list[Cell] = [title, held.overall.percent, interval_cell(held.overall.interval), held.balanced.percent]
        if is_certified:
            cells += [proved.overall.percent, interval_cell(proved.overall.interval)] if proved else [None, None]
        rows.append([*cells, *([retries] if is_mix else []), *([baseline.overall.percent] if baseline else [])])
    facts = list(_facts(found))
    return [Table(headers, rows), *([Facts(facts)] if facts else [])]


def _facts(found: Evaluation) -> Iterator[tuple[str, str]]:
    subject, plan = found.subject, found.subject.plan
    if not found.is_finished:
        part = f", after {found.images:,} of {found.images_asked:,} images" if found.images < found.images_asked else ""
        yield "Cut short", f"the time limit stopped the attack{part}; a whole one may find less"
    yield "Proved", _proof_text(found)
    if plan and plan.score is not None:
        clean = "" if plan.clean is None else f", and {plan.clean:.2f}% clean"
        yield "The plan said", f"{plan.score:.2f}% ({plan.objective}) against {plan.against}{clean}"
    if account := found.hardening:
        yield "Deployed", account.deployed
        if (ahead := account.forecast) and plan and plan.score is not None:
            gains = (max(0, score - plan.score) for score in (ahead.score, *ahead.interval))
            more = "{:.1f} points more ({:.1f} to {:.1f})".format(*gains)
            yield "Forecast", f"not measured: --budget {ahead.seconds:g}s goes on from here, and might hold {more}"
    elif subject.mix:
        yield "Deployed", ", ".join(f"{name} {share:.1%}" for name, share in subject.mix.items())
    if subject.inputs:
        reason = f" ({subject.inputs_reason})" if subject.inputs_reason else ""
        yield "Your model's inputs", subject.inputs + reason
    if subject.resizing:
        yield "Resizing", f"image files are fitted by {subject.resizing}"
    if found.chose_radii:
        yield "Radii", "usual for such images, on pixels from 0 to 1; --norm and --epsilon choose others"
    if found.masking:
        yield "Masking", "the attack met " + "; and ".join(found.masking)
    if rugged := [threat.title for threat in found.threats if threat.is_rugged]:
        yield "Rugged", f"longer descents kept paying at {' and '.join(rugged)}, so the attack restarted more"
    for threat in found.threats:
        if threat.missed_images and threat.is_finished:
            yield (
                "Missed",
                f"nothing moved the margin of {threat.missed_images} images at {threat.title}; they count as held",
            )
    if losses := loss_text(found.class_losses):
        yield "Warning", losses
    if subject.mix and not found.undefended_unattacked and not found.hardening and list(subject.mix) != ["none"]:
        yield "Undefended", "neither this run nor a study beside it has trained the undefended model"


def _proof_text(found: Evaluation) -> str:
    lacking = lacking_text(
        [f'defense "{n}"' if n == "none" else n for n in found.uncertified] if found.subject.mix else ["your model"]
    )
    brackets = [
        f"{bracket_text(threat.certified, threat.worst_case)} at {threat.title}"
        for threat in found.threats
        if threat.certified is not None
    ]
    if not brackets:
        return f"nothing: {lacking}"
    scope = "The proof is of this deployment, on these images; for others, the interval is an estimate"
    return f"{'; '.join(filter(None, [*brackets, lacking]))}. {scope}"


def _classes(found: Evaluation) -> list[Block]:
    """Wider tables would not fit a terminal."""
    size = 1 if any(threat.proved for threat in found.threats) else 2
    clean = found.unattacked, found.undefended_unattacked
    tables = [
        class_blocks({f"{threat.title} (%)": threat.held for threat in group}, *clean, group[0].proved)
        for group in batched(found.threats, size, strict=False)
    ]
    return [*(table for table, _ in tables), tables[-1][1]]


def _hardening(found: Evaluation) -> list[Block]:
    if (account := found.hardening) is None:
        return []
    rows: list[list[Cell]] = [
        [use[0].upper() + use[1:], round(seconds)] for use, seconds in account.seconds.items() if seconds >= 0.5
    ]
    rows.append([f"In all, of {account.budget:g} s", round(sum(account.seconds.values()))])
    by_reason: dict[str, list[str]] = {}
    for label, outcome in account.outcomes.items():
        by_reason.setdefault(outcome, []).append(label)
    options = Facts([(", ".join(labels), outcome) for outcome, labels in by_reason.items()])
    return [Heading("Where the time went"), Table(["Use", "Seconds"], rows), Heading("The options"), options]


def _method(found: Evaluation) -> list[Block]:
    subject, norms = found.subject, " or ".join(dict.fromkeys(norm_label(t.norm) for t in found.threats))
    knows = (
        "the model and its weights"
        if len(subject.mix or ()) < 2
        else ("every defense, its weights and the mix, but not which defense will answer")
    )
    threat = [
        ("The attacker knows", knows),
        ("It may change", f"each image within the radius, in {norms}, on pixels from 0 to 1 before any preprocessing"),
        ("It wants", "any wrong answer. An image that is misread as it stands counts as lost"),
        ("Not measured", "other norms, patches, changes of geometry, and images unlike these"),
    ]
    descents: list[list[Cell]] = [[_described(effort), round(passes)] for effort, passes in found.passes.items()]
    digests = [
        ("Model", f"{subject.name}, {subject.digest}"),
        ("Images", f"{found.images:,} of {subject.data}, {found.images_digest}"),
        ("Version", f"Defense Planner {version('defense-planner')}"),
    ]
    return [
        Heading("Threat model"),
        Facts(threat),
        Heading("Attack settings"),
        "Projected descents on the margin, in float32, towards each image's likeliest wrong classes (nine at most). "
        "Longer ones go to the images that shorter ones left close to falling. Steps are in radii. "
        "Images that one of our own certificates proves safe are not attacked. "
        "Every example was checked for its range and length, and judged anew.",
        Table(["Search", "Passes, at most"], descents),
        Heading("Digests"),
        Facts(digests),
    ]


def _described(effort: Effort | None) -> str:
    if effort is None:
        return "The joint attack's walk along the decision boundaries"
    parts = {
        f"{effort.steps} steps from {effort.first_step:g} to {effort.last_step:g}": True,
        f"momentum {effort.momentum:g}": effort.momentum,
        "from noise": effort.from_noise,
        "smoothed by jitter": effort.jitter,
        f"without gradients, on {effort.queries} queries a step": effort.queries,
    }
    return ", ".join(text for text, applies in parts.items() if applies)


def _html(found: Evaluation, with_examples: bool) -> str:
    # Imported late, since only this format needs Plotly.
    from planner.output.charts import data, evidence_data, grids, lines
    from planner.output.html_page import chart_html, html_page

    parts = [as_html([*_summary(found), _CAVEAT, Heading("Class by class"), *_classes(found), *_hardening(found)])]
    longest = {threat.norm: threat for threat in sorted(found.threats, key=lambda threat: len(threat.curve))}
    for number, threat in enumerate(threat for threat in found.threats if longest[threat.norm] is threat):
        radii, (held, undefended) = list(threat.curve), zip(*threat.curve.values(), strict=True)
        floor = [threat.proved_curve[radius] for radius in radii] if threat.proved else None
        curves = [
            data.Line("Deployed" if found.subject.mix else "Your model", radii, held, "subject", True, floor=floor)
        ]
        curves += [data.Line("Undefended", radii, undefended, "undefended")] if threat.undefended else []
        scale = data.radius_axis(threat.norm, threat.epsilon, radii[-1], threat.epsilon)
        parts.append(as_html([Heading(f"Accuracy against radius, in {norm_label(threat.norm)}")]))
        parts.append(chart_html(lines.accuracy_against_radius(curves, scale), number))
        parts.append(
            as_html(
                [
                    f"The line joins these radii, each attacked in full. {BAND_KEY if floor else ''}",
                    _curve_table(threat),
                ]
            )
        )
    if with_examples and any(threat.examples for threat in found.threats):
        key = "Each original with its true class, a change that fools it (amplified), and the result."
        parts.append(as_html([Heading("Examples"), key]))
        for threat in (threat for threat in found.threats if threat.examples):
            tiles = [
                evidence_data.tile(
                    np.rint(255 * example.original),
                    np.rint(255 * example.perturbed),
                    (
                        example.label,
                        distance_text(threat.norm, example.length, threat.epsilon),
                        f"read as {example.answer}",
                    ),
                )
                for example in threat.examples
            ]
            parts.append(grids.gallery_html(f"it at {threat.title}", tiles))
    return html_page(found.subject.name, _answer(found), [*parts, as_html(_method(found))])


def _curve_table(threat: Robustness) -> Table:
    held, undefended = zip(*threat.curve.values(), strict=True)
    rows = [["Holds (%)", *held], *([["Undefended (%)", *undefended]] if threat.undefended else [])]
    rows += [["Certified (%)", *threat.proved_curve.values()]] if threat.proved else []
    return Table(["Radius", *(radius_number(threat.norm, radius) for radius in threat.curve)], rows)
