"""A diagnosis from first to last: the checks, their report, and then every probe once."""

from pathlib import Path
from typing import Any

from nerfconsole.config import checked_fields
from nerfconsole.diagnosis.checkup import Checkup, estimate_checks, run_checks
from nerfconsole.diagnosis.documents import write_report
from nerfconsole.diagnosis.probe_runs import Card, ProbeOptions, estimate_probes, run_probes
from nerfconsole.diagnosis.same_model import SameModelPlan
from nerfconsole.documents.files import check_document_path
from nerfconsole.errors import CheckError, InputError, NerfError
from nerfconsole.probes.registry import DIAGNOSED
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store
from nerfconsole.watch.models import resolve_model


class DiagnosisPlan:
    """Making one checks what was given, and spends nothing."""

    def __init__(
        self,
        store: Store,
        spec: str,
        *,
        quick: bool = False,
        against: str | None = None,
        export: Path | None = None,
        force: bool = False,
        include_private: bool = False,
        **given: Any,
    ) -> None:
        chosen = {name: given.pop(name) for name in ProbeOptions.__struct_fields__ if name in given}
        self._options = checked_fields(chosen, ProbeOptions)
        quick |= against is not None
        if quick and self._options != ProbeOptions():
            flag = "--quick" if against is None else "--against"
            raise InputError(
                f"--iterations, --level and --new-baseline are for probes. Leave out {flag}."
            )
        if export:
            check_document_path(export, force)
        self._store, self._config = store, store.home.config()
        self._probes, self._export, self._force = [] if quick else DIAGNOSED, export, force
        self.model = resolve_model(self._config, spec, **given)
        self._include_private = include_private
        self._same_model = None if against is None else SameModelPlan(store, self.model, against)
        checks = self._same_model.cost if self._same_model else estimate_checks(store, self.model)
        self.cost = checks + estimate_probes(store, self.model, self._probes, self._options)

    async def check(self, progress: Progress | None = None) -> Checkup:
        if self._same_model:
            return await self._same_model.check(self._store, progress)
        return await run_checks(self._store, self.model, progress=progress)

    def write_report(self, checkup: Checkup) -> None:
        if self._export:
            write_report(
                self._config,
                checkup,
                self._export,
                overwrite=self._force,
                include_private=self._include_private,
            )

    async def add_probes(self, checkup: Checkup, progress: Progress | None = None) -> None:
        """Under what the checks left of the caps. If interrupted, the scores so far are kept."""
        if self._probes and not checkup.error:
            card = Card(scores=checkup.probes)
            await run_probes(
                self._store,
                self.model,
                self._probes,
                self._options,
                progress=progress,
                card=card,
                caps=self._config.caps.less(checkup.cost_usd, checkup.tokens),
            )
            checkup.error = card.error


def failed_diagnosis(checkup: Checkup, *, check: bool) -> NerfError | None:
    if check and checkup.failures:
        return CheckError(f"{checkup.conclusion}\n{checkup.next_step}")
    return NerfError(checkup.error) if checkup.error else None
