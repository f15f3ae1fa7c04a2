"""Figure 2's trees, and a Table IX block per order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import some_of
from ..search.comparison import Order, lists_every_order
from ..search.problem import Problem
from ..search.question import Question
from ..search.schedule import Schedule
from .document import Block, Drawing, Heading
from .plan_report import step_blocks
from .sentences import class_warning


@dataclass
class Branch:
    """A component, reached by way of `path`."""

    component: str
    path: tuple[str, ...]
    feasible: bool
    end_seconds: float | None = None
    children: dict[str, Branch] = field(default_factory=dict)
    order: Order | None = None
    """The order that ends here."""

    def is_over(self, budget: float | None) -> bool:
        return budget is not None and (self.end_seconds or 0) > budget


def forest(orders: Sequence[Order]) -> list[Branch]:
    roots: dict[str, Branch] = {}
    for order in orders:
        level, ends = roots, {step.component: step.end_seconds for step in order.steps}
        for depth, name in enumerate(order.components):
            feasible = order.blocked_at is None or depth < order.blocked_at
            branch = level.setdefault(name, Branch(name, tuple(order.components[: depth + 1]), feasible))
            branch.end_seconds = ends.get(name, branch.end_seconds)
            level = branch.children
        branch.order = order
    return list(roots.values())


def verdict(question: Question, order: Order, *, brief: bool = False) -> str:
    study, within = question.study, "" if question.request.budget is None else " within the budget"
    if order.blocked_at is not None:
        early = study.components.label(order.components[order.blocked_at])
        return f"infeasible: {early} needs {study.components.join(order.blocked_by)}"
    rivals = "" if brief else f"{within} by " + some_of([name.split()[-1] for name in order.dominated_by], 8)
    remarks = {
        "recommended": order.recommended,
        "shortlisted": order.shortlisted,
        f"dominated{rivals}": bool(order.dominated_by),
    }
    return "; ".join(remark for remark, applies in remarks.items() if applies)


def order_title(question: Question, order: Order) -> str:
    return ": ".join(filter(None, [order.name, verdict(question, order)]))


def scope(problem: Problem, orders: Sequence[Order], schedule: Schedule | None) -> str:
    """What the list holds, and what its verdicts mean."""
    if not orders:
        return "There is nothing left to train that would raise the score."
    if lists_every_order(problem.workload.untrained.bit_count()):
        sentences = [f"{len(orders)} orders, {sum(order.feasible for order in orders)} of them feasible."]
    else:
        sentences = [f"This study has too many orders to list. These lead to {len(orders)} of its best plans."]
    if shortlist := [str(order.number) for order in orders if order.shortlisted]:
        sentences.append(f"The study's shortlist: {', '.join(shortlist)}.")
    recommended = next((order for order in orders if order.recommended), None)
    if schedule and recommended:
        is_whole = len(schedule.steps) == len(recommended.components)
        end = "" if is_whole else f", as far as {problem.study.components.label(schedule.starting_order[-1])}"
        sentences.append(f"The plan is {recommended.name}{end}.")
        if warning := class_warning(problem.study, schedule.class_losses):
            sentences.append(f"With it, {warning}.")
    else:
        sentences.append(f"None is recommended: {'the plan trains nothing' if schedule else 'no plan fits'}.")
    within = "" if problem.request.budget is None else " within the budget"
    score = f"{problem.request.objective} score{within}"
    sentences.append(f"An order is dominated if another's {score} is never lower, and at times higher.")
    if problem.was_cut_short:
        sentences.append("Time ran out while these were scored, so some may hold more than is shown.")
    return " ".join(sentences)


def orders_blocks(problem: Problem, orders: Sequence[Order], schedule: Schedule | None) -> list[Block]:
    blocks: list[Block] = [scope(problem, orders, schedule)]
    blocks += [Drawing(list(_draw(problem.question, root, "", ""))) for root in forest(orders)]
    for order in orders:
        if order.feasible:
            blocks += [Heading(order_title(problem.question, order)), *step_blocks(problem.question, order.steps)]
    return blocks


def _draw(question: Question, branch: Branch, joint: str, indent: str) -> Iterator[str]:
    line = joint + question.study.components.label(branch.component)
    if branch.is_over(question.request.budget):
        line += " [over budget]"
    if order := branch.order:
        line += f" ({order.name.removeprefix('Order ')}) {verdict(question, order, brief=True)}"
    yield line.rstrip()
    for position, child in enumerate(branch.children.values(), start=1):
        joint, below = ("`- ", "   ") if position == len(branch.children) else ("|- ", "|  ")
        yield from _draw(question, child, indent + joint, indent + below)
