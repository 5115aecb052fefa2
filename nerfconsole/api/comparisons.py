import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

from nerfconsole.api.calls import (
    as_list,
    check_keywords,
    open_store,
    raise_or_return,
    wait_for,
    warn,
)
from nerfconsole.comparison.documents import write_comparison
from nerfconsole.comparison.plan import AskOptions, ComparisonPlan, failed_comparison
from nerfconsole.comparison.records import MAX_DROP, Comparison
from nerfconsole.config import checked_fields
from nerfconsole.documents.files import check_document_path
from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.runner.budget import ModelCost

_Spec = str | os.PathLike[str]


class CompareFlags(TypedDict, total=False):
    check: bool
    export: _Spec | None
    force: bool
    include_private: bool
    max_drop: float  # in points
    excluded_as_wrong: bool
    # For files
    column: str | Sequence[str]
    encoding: str | None
    sheet: str | None
    dates: Literal["day-first", "month-first", "year-first"] | None
    decimal: Literal["point", "comma"] | None
    metric: str | None
    filter: str | None
    epoch: int | None
    # For sides that are asked now
    panel: str | None
    repeats: int | None
    base_url: str | None
    base_url_a: str | None
    base_url_b: str | None
    key_env: str | None
    key_env_a: str | None
    key_env_b: str | None
    host_a: str | None
    host_b: str | None
    effort: str | None
    effort_a: str | None
    effort_b: str | None
    temperature: float | None
    max_tokens: int | None


@overload
def compare(a: _Spec, b: _Spec, **flags: Unpack[CompareFlags]) -> Comparison: ...
@overload
def compare(
    a: _Spec, b: _Spec, c: _Spec, /, *more: _Spec, **flags: Unpack[CompareFlags]
) -> list[Comparison]: ...
@overload
def compare(
    a: _Spec, *more: _Spec, all_hosts: Literal[True], **flags: Unpack[CompareFlags]
) -> list[Comparison]: ...
@overload
def compare(
    a: _Spec,
    *more: _Spec,
    dry_run: Literal[True],
    all_hosts: bool = False,
    **flags: Unpack[CompareFlags],
) -> list[ModelCost]: ...
def compare(
    a: _Spec,
    b: _Spec | None = None,
    *more: _Spec,
    dry_run: bool = False,
    all_hosts: bool = False,
    **flags: Unpack[CompareFlags],
) -> Comparison | list[Comparison] | list[ModelCost]:
    """Compare `b` with `a`, item by item. With more sides, or `all_hosts`, it returns a list.

    A side is a model, MODEL@FROM..TO, a samples file, a harness log, or PROVIDER/MODEL_ID, which is
    asked now. Every flag of the command is a keyword: `check` raises CheckError on a degraded or
    changed side, and `dry_run` estimates the cost instead.
    """
    sides = [os.fspath(side) for side in (a, b, *more) if side is not None]
    given = check_keywords(flags, CompareFlags)
    given["column"] = as_list(flags.get("column"))
    check, as_wrong = given.pop("check", False), given.pop("excluded_as_wrong", False)
    export, force = given.pop("export", None), given.pop("force", False)
    include_private = given.pop("include_private", False)
    if export:
        check_document_path(Path(export), force)
    max_drop = given.pop("max_drop", 100 * MAX_DROP)
    if not isinstance(max_drop, int | float) or not 0 <= max_drop <= 100:
        raise InputError("max_drop must be a number of points from 0 to 100.")
    reading = {name: given.pop(name, None) for name in ReadOptions.__struct_fields__}
    read = checked_fields(reading, ReadOptions)
    ask = checked_fields(given | {"all_hosts": all_hosts}, AskOptions)

    def make_plan() -> ComparisonPlan:
        with open_store() as store:
            return ComparisonPlan(store, sides, ask, read)

    async def work() -> Comparison | list[Comparison] | list[ModelCost]:
        plan = await asyncio.to_thread(make_plan)  # listing hosts runs a loop of its own
        if dry_run:
            return plan.costs
        with open_store() as store:
            result = await plan.carry_out(
                store, excluded_as_wrong=as_wrong, max_drop=max_drop / 100
            )
            warn(result.warnings)
            if export:
                write_comparison(store, plan, result, Path(export), include_private=include_private)
            failure = failed_comparison(result) if check else None
            return raise_or_return(
                failure, result.comparisons if plan.ranks else result.comparisons[0]
            )

    return wait_for(work())
