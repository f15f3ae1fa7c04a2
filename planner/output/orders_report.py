"""Figure 2's trees, and a Table IX block per order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import some_of
from ..search.orders import Order, lists_every_order
from ..search.problem import Problem
from .document import Block, Drawing, Heading
from .plan_report import step_blocks
from .sentences import caveats


@dataclass
class Branch:
    component: str
    path: tuple[str, ...]
    feasible: bool
    end_seconds: float | None
    children: dict[str, "Branch"] = field(default_factory=dict)
    order: Order | None = None
    """The order that ends here."""


def forest(orders: Sequence[Order]) -> list[Branch]:
    roots: dict[str, Branch] = {}
    for order in orders:
        level = roots
        for depth, name in enumerate(order.components):
            feasible = order.blocked_at is None or depth < order.blocked_at
            branch = level.setdefault(name, Branch(name, tuple(order.components[: depth + 1]), feasible, None))
            if order.feasible:
                branch.end_seconds = order.steps[depth].end_seconds
            level = branch.children
        branch.order = order
    return list(roots.values())


def verdict(problem: Problem, order: Order) -> str:
    if order.blocked_at is not None:
        return f"infeasible: {problem.study.components.label(order.components[order.blocked_at])} comes too early"
    remarks = ["shortlisted"] * order.shortlisted
    if order.dominated_by:
        remarks.append("dominated by " + some_of([name.split()[-1] for name in order.dominated_by], 8))
    return "; ".join(remarks)


def brief_verdict(problem: Problem, order: Order) -> str:
    return verdict(problem, order).partition(":")[0].partition(" by ")[0]


def order_title(problem: Problem, order: Order) -> str:
    return ": ".join(filter(None, [order.name, verdict(problem, order)]))


def scope(problem: Problem, orders: Sequence[Order]) -> str:
    if not orders:
        return "There is nothing left to train that would raise the score."
    if not lists_every_order(problem):
        return f"This study has too many orders to list. These lead to its {len(orders)} best plans."
    text = f"{len(orders)} orders, {sum(order.feasible for order in orders)} of them feasible."
    if shortlist := [str(order.number) for order in orders if order.shortlisted]:
        text += f" The study's shortlist: {', '.join(shortlist)}."
    score = f"{problem.request.objective} score"
    return f"{text} An order is dominated if another's {score} is never lower, and at times higher."


def orders_blocks(problem: Problem, orders: Sequence[Order]) -> list[Block]:
    blocks: list[Block] = [scope(problem, orders)]
    blocks += [Drawing(list(_draw(problem, root, "", ""))) for root in forest(orders)]
    for order in orders:
        if order.feasible:
            blocks += [Heading(order_title(problem, order))]
            blocks += step_blocks(problem, order.steps)
    return [*blocks, caveats(problem)]


def _draw(problem: Problem, branch: Branch, joint: str, indent: str) -> Iterator[str]:
    line = joint + problem.study.components.label(branch.component)
    budget = problem.request.budget
    if budget is not None and (branch.end_seconds or 0) > budget:
        line += " [over budget]"
    if order := branch.order:
        line += f" ({order.name.removeprefix('Order ')}) {brief_verdict(problem, order)}"
    yield line.rstrip()
    for position, child in enumerate(branch.children.values(), start=1):
        is_last = position == len(branch.children)
        yield from _draw(problem, child, indent + ("`- " if is_last else "|- "), indent + ("   " if is_last else "|  "))
