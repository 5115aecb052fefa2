"""What a reader of the current verdict should know about its evidence."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from nerfconsole.records import TOO_LONG, Outcome, Run, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import sample_rows
from nerfconsole.store.series import get_series
from nerfconsole.store.tallies import Tally, host_tallies
from nerfconsole.text import counted, listed, one_line, percent, some
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.phrases import CACHE_ADVICE

_RECENT_RUNS = 14
_NAMED_HOSTS = 4
_HOSTS_DIFFER_Z = 3.0  # allows for a look at several pairs of hosts


def with_notices(verdict: Verdict, store: Store, history: History, runs: Sequence[Run]) -> Verdict:
    """`runs` are the history's."""
    latest = runs[-1].summary
    if any(run.summary.mixed_hosts for run in runs[-3:]):
        verdict = verdict.with_notice(_hosts(store, runs[-_RECENT_RUNS:]), "several hosts serve it")
    if latest.cached:
        cached = f"{counted(latest.cached, 'sample')} of the latest usable run came from a cache"
        verdict = verdict.with_notice(f"{cached}, which is no evidence. {CACHE_ADVICE}", cached)
    verdict = _with_too_long(verdict, store, runs[-1])
    own = history.of_runs(len(runs) - 1, len(runs) - 1)
    available = {
        "token counts": (history.measures["output_tokens"][own] > 0).any(),
        "the text of replies": latest.texts,
        "timing": np.isfinite(history.measures["latency_ms"][own]).any(),
    }
    if latest.all_open and "fingerprint" in history.probes:  # the canary, which leans on them
        available["first-token logprobs"] = "logprob" in history.features
    missing = [name for name, known in available.items() if not known]
    if missing and latest.graded:
        verdict = verdict.with_notice(
            f"Not watched, for lack of data: {listed(missing)}.", f"not watched: {listed(missing)}"
        )
    return verdict


def _with_too_long(verdict: Verdict, store: Store, run: Run) -> Verdict:
    adaptations = get_series(store, run.series).adaptations
    if adaptations and (left_out := adaptations.too_long):
        verdict = verdict.with_notice(
            f"Left out, as too long for this model: {some(left_out)}.",
            f"{counted(len(left_out), 'item')} left out as too long",
        )
    failed = run.summary.outcomes[Outcome.ERROR]
    rows = sample_rows(store, run.id, ("item", "error")) if failed else ()
    if refused := [item for item, error in rows if error and error.startswith(TOO_LONG)]:
        verdict = verdict.with_notice(
            f"In the latest usable run, the host refused as too long: {some(refused)}.",
            f"{counted(len(refused), 'item')} refused as too long",
        )
    return verdict


def _hosts(store: Store, runs: Sequence[Run]) -> str:
    hosts = host_tallies(store, [run.id for run in runs])
    replies = sum(count for count, _ in hosts.values())
    shares = [
        f"{one_line(host, 40)} ({count / replies:.0%} of replies, {percent(tally.accuracy)} right)"
        for host, (count, tally) in list(hosts.items())[:_NAMED_HOSTS]
    ]
    tallies = [tally for _, tally in hosts.values() if tally.graded]
    differ = any(_z(a, b) >= _HOSTS_DIFFER_Z for a in tallies for b in tallies)
    return (
        f"Requests are spread over {counted(len(hosts), 'host')}: {listed(shares)}."
        f" {'Their accuracy differs' if differ else 'No difference between them is proven'},"
        " and a change in the mix would look like a change in the model. Pin one with --host."
    )


def _z(a: Tally, b: Tally) -> float:
    """The two-proportion z. A router does not choose by item, so no pairing is needed."""
    pooled = (a.correct + b.correct) / (a.graded + b.graded)
    se = sqrt(pooled * (1 - pooled) * (1 / a.graded + 1 / b.graded))
    return (a.correct / a.graded - b.correct / b.graded) / se if se else 0.0
