from collections.abc import Sequence
from typing import Literal, overload

from nerfconsole.api.calls import as_list, open_store, raise_or_return, wait_for, warn
from nerfconsole.errors import InputError, NerfError
from nerfconsole.runner.budget import ModelCost
from nerfconsole.watch.batch import RunBatch
from nerfconsole.watch.results import RunResult, run_results

_Names = str | Sequence[str] | None


@overload
def run(
    model: _Names = None,
    *,
    times: int = 1,
    dry_run: Literal[False] = False,
    scheduled: bool = False,
) -> list[RunResult]: ...
@overload
def run(model: _Names = None, *, times: int = 1, dry_run: Literal[True]) -> list[ModelCost]: ...
def run(
    model: _Names = None, *, times: int = 1, dry_run: bool = False, scheduled: bool = False
) -> list[RunResult] | list[ModelCost]:
    """Ask each model, or the named ones, its panel `times` times, and return those runs.

    An unfinished run is resumed first. If a model fails, the others are still run, and then
    NerfError is raised with the runs in its `result`. `dry_run` estimates the cost instead.
    """
    if not isinstance(times, int) or times < 1:
        raise InputError("times must be a whole number, 1 or more.")

    if model is not None and not as_list(model):
        return []

    async def work() -> list[RunResult] | list[ModelCost]:
        with open_store() as store:
            names, config = as_list(model), store.home.config()
            batch = RunBatch(store, config, names, scheduled=scheduled, dry_run=dry_run)
            warn(batch.new_series())
            try:
                if dry_run:
                    return batch.costs(times)
                await batch.run(times, lambda _name: lambda _done, _total, _label: None)
            finally:
                warn(batch.warnings)
            failure = NerfError("\n".join(batch.failures)) if batch.failures else None
            return raise_or_return(failure, run_results(batch.runs))

    return wait_for(work())
