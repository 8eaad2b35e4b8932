"""Runs a search's proposals in a lab, enough at a time to keep every worker busy."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context

from ..errors import HoneflowError, InputError
from ..lab import Lab, Outcome
from ..workers import OutOfTimeError
from .search import Search
from .trials import Failure, Proposal, Trial


def explore(search: Search, lab: Lab, observe: Callable[[Trial | Failure], None] = lambda result: None) -> None:
    slots = lab.workers.slots
    width = 1 if slots == 1 else math.ceil(slots / len(lab.splits)) + (len(lab.splits) > 1)
    running: dict[Future[Outcome], Proposal] = {}
    threads = ThreadPoolExecutor(width)
    try:
        while True:
            while len(running) < width and (proposed := search.propose()):
                # The context carries the orchestrator's current run into the thread.
                running[threads.submit(copy_context().run, lab.run, proposed[1])] = proposed[0]
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                observe(_settle(search, running.pop(future), future))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    _require_a_model(search)


def _settle(search: Search, proposal: Proposal, future: Future[Outcome]) -> Trial | Failure:
    try:
        outcome = future.result()
    except OutOfTimeError:
        return search.fail(proposal, "it was stopped when its time ran out", out_of_time=True)
    except Exception as error:
        # A formula of the user's may need the very columns that an experiment left out.
        if isinstance(error, HoneflowError) and not (isinstance(error, InputError) and proposal.recipe.withheld):
            raise
        return search.fail(proposal, f"{type(error).__name__}: {error}"[:300], out_of_time=False)
    return search.record(proposal, outcome)


def _require_a_model(search: Search) -> None:
    asked_for = search.brief.recipes if not search.brief.explore else ()
    failures = [failure for failure in search.failures if not search.candidates or failure.proposal.recipe in asked_for]
    if failures:
        kind = InputError if asked_for or search.rules.forced else HoneflowError
        raise kind(f"No model could be trained. {failures[0].proposal.recipe} failed: {failures[0].reason}")
