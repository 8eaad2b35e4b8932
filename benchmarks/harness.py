"""Runs honeflow as a user does: a whole process, in a scratch project."""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml

HONEFLOW = str(Path(sys.executable).with_name("honeflow"))


class Run(NamedTuple):
    result: Any
    seconds: float
    memory: list[tuple[float, float]]
    """Moments, each with the gigabytes of the process and its children, shared pages counted once."""

    @property
    def peak(self) -> float:
        return max(gigabytes for _, gigabytes in self.memory)


def enter_scratch() -> tempfile.TemporaryDirectory:
    os.chdir((scratch := tempfile.TemporaryDirectory()).name)
    return scratch


def timed(*command: object, watch_memory: bool = False) -> Run:
    began, memory = time.perf_counter(), []
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = psutil.Popen([str(part) for part in command], stdout=out, stderr=err)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                memory.append((time.time(), sum(p.memory_full_info().pss for p in family) / 2**30))
            time.sleep(0.5)
        status, seconds = process.wait(), time.perf_counter() - began
        out.seek(0), err.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{err.read().decode()}")
        return Run(json.load(out) if "--json" in command else None, seconds, memory)


def honeflow(*arguments: object, watch_memory: bool = False) -> Run:
    return timed(HONEFLOW, *arguments, watch_memory=watch_memory)


def train(*flags: object, watch_memory: bool = False, **settings: object) -> Run:
    Path("honeflow.yaml").write_text(yaml.safe_dump(json.loads(json.dumps({"name": "m"} | settings, default=str))))
    return honeflow("train", "--json", "--fresh", "--promote", *flags, watch_memory=watch_memory)


def score(summary: dict) -> str:
    return "{value:.5g} ({low:.5g} to {high:.5g})".format(**summary["test"])


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
