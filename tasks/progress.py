"""Progress, as records on the `honeflow` logger. The CLI draws them; anyone else can log them."""

import logging

logger = logging.getLogger("honeflow")


def announce(stage: str, detail: str = "", *, done: bool = False) -> None:
    logger.info("%s %s", stage, detail, extra={"stage": stage, "detail": detail, "done": done})
