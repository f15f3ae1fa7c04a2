"""The planner's answer to a what-if. It is remembered, so that every view and download shows the same one."""

from dataclasses import dataclass
from functools import lru_cache

from planner.clock import SEARCH_SECONDS
from planner.errors import PlannerError
from planner.search.planning import solve
from planner.search.problem import Problem
from planner.search.question import Question, ask
from planner.search.request import Request
from planner.search.schedule import Schedule
from planner.study.model import Study


@dataclass(frozen=True)
class Answer:
    """A schedule, or why there is none."""

    question: Question
    schedule: Schedule | None
    refusal: str = ""
    can_search: bool = True
    """False if no search could start, as when costs are missing."""


@lru_cache(maxsize=16)
def answer_to(study: Study, request: Request) -> Answer:
    question, problem = ask(study, request), None
    try:
        problem = Problem(study, request, SEARCH_SECONDS)
        return Answer(question, solve(problem))
    except PlannerError as error:
        return Answer(question, None, error.plainly, can_search=problem is not None)
