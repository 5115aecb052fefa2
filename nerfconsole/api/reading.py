from collections.abc import Sequence

from nerfconsole.api.calling import as_list, open_store, unless
from nerfconsole.watch.results import (
    RunResult,
    Status,
    chosen_statuses,
    failed_check,
    run_history,
    status_record,
)


def status(
    model: str | Sequence[str] | None = None, *, check: bool = False, strict: bool = False
) -> list[Status]:
    """Each model's verdict and findings, or those of the named ones. It sends nothing.

    `check` raises CheckError on a degraded or changed model, and NerfError on one that is stale,
    unreliable or never run. `strict` also raises NerfError on `watch` and `baseline`.
    """
    with open_store() as store:
        statuses = chosen_statuses(store, store.home.config(), as_list(model))
        failure = failed_check(store, statuses, strict=strict) if check or strict else None
        return unless(failure, list(map(status_record, statuses)))


def history(model: str | None = None) -> list[RunResult]:
    """Every run, oldest first, with its verdict as it stood then. It sends nothing."""
    with open_store() as store:
        return run_history(store, store.home.config(), model)
