import os
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

from nerfconsole.api.calls import check_keywords, open_store, raise_or_return, wait_for
from nerfconsole.diagnosis.checkup import Checkup
from nerfconsole.diagnosis.plan import DiagnosisPlan, failed_diagnosis
from nerfconsole.runner.budget import ModelCost


class DiagnoseFlags(TypedDict, total=False):
    quick: bool
    against: str | os.PathLike[str] | None
    include_private: bool
    check: bool
    export: str | os.PathLike[str] | None
    force: bool
    iterations: int | None
    level: int | None
    new_baseline: bool
    base_url: str | None
    key_env: str | None
    effort: str | None
    max_tokens: int | None


@overload
def diagnose(
    model: str, *, dry_run: Literal[False] = False, **flags: Unpack[DiagnoseFlags]
) -> Checkup: ...
@overload
def diagnose(
    model: str, *, dry_run: Literal[True], **flags: Unpack[DiagnoseFlags]
) -> ModelCost: ...
def diagnose(
    model: str, *, dry_run: bool = False, **flags: Unpack[DiagnoseFlags]
) -> Checkup | ModelCost:
    """Check that a model's endpoint does what it is asked, then score every probe once.

    `model` is a name or PROVIDER/MODEL_ID. Every flag of the command is a keyword: `quick` runs the
    checks alone, `against` runs `same_model` alone, `check` raises CheckError if one fails, and
    `dry_run` estimates the cost instead.
    """
    given = check_keywords(flags, DiagnoseFlags)
    check, export = given.pop("check", False), given.pop("export", None)
    if given.get("against") is not None:
        given["against"] = os.fspath(given["against"])

    async def work() -> Checkup | ModelCost:
        with open_store() as store:
            plan = DiagnosisPlan(store, model, export=export and Path(export), **given)
            if dry_run:
                return plan.cost.of(plan.model.name)
            checkup = await plan.check()
            plan.write_report(checkup)
            await plan.add_probes(checkup)
            return raise_or_return(failed_diagnosis(checkup, check=check), checkup)

    return wait_for(work())
