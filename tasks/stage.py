"""What all of honeflow's Prefect tasks have in common."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar
from uuid import UUID

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.utilities.annotations import opaque

P = ParamSpec("P")
T = TypeVar("T")

started: set[UUID] = set()
"""The task runs of this process that the embedded server must store before it stops."""


def stage(name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Run a function as a Prefect task. Checkpoints do the caching, and Prefect never walks through a table."""

    def decorate(work: Callable[P, T]) -> Callable[P, T]:
        @wraps(work)
        def noted(*args: P.args, **kwargs: P.kwargs) -> T:
            if context := TaskRunContext.get():
                started.add(context.task_run.id)
            return work(*args, **kwargs)

        task = Task(noted, name=name, cache_policy=NO_CACHE, persist_result=False)

        @wraps(work)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return task(*map(opaque, args), **{key: opaque(value) for key, value in kwargs.items()})  # pyright: ignore

        return call

    return decorate
