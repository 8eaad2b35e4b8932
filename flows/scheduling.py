"""Serves the project's schedules as Prefect deployments, until it is stopped."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from honeflow.errors import InputError
from honeflow.home import home
from honeflow.ports import listen
from honeflow.tables.settings import masked

from ..tasks import schedules
from .connection import prefect_server
from .retraining import retrain

_USUAL_PORT = 4200
_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW, grace_period_seconds=60
)


def serve_schedules(port: int, say: Callable[[str], None]) -> None:
    lock = FileLock(home("locks") / "scheduler.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return say("The scheduler that already runs in this project takes it from here.")
    if not port:
        with suppress(InputError), listen(_USUAL_PORT):
            port = _USUAL_PORT
    with prefect_server(port) as url:
        os.environ["PREFECT_API_URL"] = url
        say(f"Prefect's UI is at {masked(url).removesuffix('/api')}. Ctrl-C stops the scheduler.")
        asyncio.run(_serve(say))
    say("Stopped. `honeflow schedule` resumes, with one run for all that it missed.")


async def _serve(say: Callable[[str], None]) -> None:
    runner = Runner("honeflow", query_seconds=3, prefetch_seconds=3, pause_on_shutdown=True)
    served: dict[schedules.Schedule, UUID] = {}
    running, stop = asyncio.create_task(runner.start()), asyncio.Event()
    await asyncio.sleep(0.5)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    while not (stop.is_set() or running.done()):
        wanted = set(schedules.saved().values())
        for schedule in served.keys() - wanted:
            async with get_client() as client:
                await client.delete_deployment(served.pop(schedule))
            say(f"Removed {schedule}")
        for schedule in wanted - served.keys():
            served[schedule] = await _deploy(runner, schedule)
            say(f"Serving {schedule}")
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 2)
    if not running.done():
        await runner.astop()
    await running


async def _deploy(runner: Runner, schedule: schedules.Schedule) -> UUID:
    """Runs that were missed, however many, become one run now."""
    deployment = await retrain.ato_deployment(
        schedule.name,
        schedules=[Cron(schedule.cron, timezone=schedule.timezone)],
        parameters=schedule.parameters,
        concurrency_limit=_ONE_AT_A_TIME,
        enforce_parameter_schema=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    own, now = await deployment.aapply(), datetime.now(UTC)

    def runs(*states: str) -> FlowRunFilter:
        due = {"deployment_id": {"any_": [own]}, "expected_start_time": {"before_": now}}
        return FlowRunFilter.model_validate(due | {"state": {"type": {"any_": states}}})

    async with get_client() as client:
        while late := await client.read_flow_runs(flow_run_filter=runs("SCHEDULED", "PENDING", "RUNNING")):
            for run in late:
                await client.set_flow_run_state(run.id, Cancelled(message="The scheduler was not running."), force=True)
        done = await client.read_flow_runs(
            flow_run_filter=runs("COMPLETED", "FAILED"), sort=FlowRunSort.START_TIME_DESC, limit=1
        )
        if schedule.after(max([schedule.since, *(run.start_time for run in done if run.start_time)])) < now:
            await client.create_flow_run_from_deployment(own)
    return await runner.aadd_deployment(deployment)
