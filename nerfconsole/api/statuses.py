from collections.abc import Sequence

from nerfconsole.api.calls import as_list, open_store, raise_or_return
from nerfconsole.watch.gate import failed_check
from nerfconsole.watch.results import RunResult, Status, run_history, status_record
from nerfconsole.watch.status import chosen_statuses


def status(
    model: str | Sequence[str] | None = None, *, check: bool = False, strict: bool = False
) -> list[Status]:
    """Each model's verdict and findings, or those of the named ones. It sends nothing.

    `check` raises CheckError on a degraded or changed model, and NerfError on any other that it
    cannot vouch for. `strict` also raises NerfError on every `watch`.
    """
    with open_store() as store:
        statuses = chosen_statuses(store, store.home.config(), as_list(model))
        statuses = statuses if model is None or as_list(model) else []
        failure = failed_check(statuses, strict=strict, named=bool(model))
        return raise_or_return(
            failure if check or strict else None, list(map(status_record, statuses))
        )


def history(model: str | None = None) -> list[RunResult]:
    """Every run, oldest first, with its verdict as it stood then. It sends nothing."""
    with open_store() as store:
        return run_history(store, store.home.config(), model)
