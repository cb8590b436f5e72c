"""A server ends one of two transactions that wait for each other. The loser has only to start again."""

import logging
from collections.abc import Callable
from typing import TypeVar

from tenacity import Retrying, before_sleep_log, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from marq_assets.warehouse.errors import WarehouseError

log = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")
_ATTEMPTS = 4


class DeadlockError(WarehouseError):
    """The server has rolled this transaction back, so that another can go on."""


def despite_deadlocks(work: Callable[[], Outcome]) -> Outcome:
    """`work` must be safe to repeat, as one whole transaction is."""
    return Retrying(
        retry=retry_if_exception_type(DeadlockError),
        stop=stop_after_attempt(_ATTEMPTS),
        wait=wait_random_exponential(0.25),
        before_sleep=before_sleep_log(log, logging.INFO),
        reraise=True,
    )(work)
