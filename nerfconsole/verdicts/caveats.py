"""What a reader of the current verdict should know about its evidence."""

from collections.abc import Iterator, Sequence

import numpy as np

from nerfconsole.records import Caveat, FaultKind, Outcome, Run
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import sample_rows
from nerfconsole.store.series import get_series
from nerfconsole.store.tallies import host_tallies
from nerfconsole.text import capitalised, counted, listed, one_line, percent
from nerfconsole.verdicts.history import History

CACHE_ADVICE = "Turn the gateway's cache off, or send its header for that with `add --header`."
_RECENT_RUNS = 14
_NAMED_HOSTS = 4


def evidence_caveats(store: Store, history: History, runs: Sequence[Run]) -> Iterator[Caveat]:
    """`runs` are the history's."""
    latest = runs[-1].summary
    if any(run.summary.mixed_hosts for run in runs[-3:]):
        hosts = _hosts(store, runs[-_RECENT_RUNS:])
        yield Caveat(hosts, "several hosts serve it", "Pin one with --host.")
    if latest.cached:
        cached = f"{counted(latest.cached, 'sample')} of the latest usable run came from a cache"
        yield Caveat(f"{cached}, which is no evidence.", cached, CACHE_ADVICE)
    yield from _too_long(store, runs[-1])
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
        lacking = listed(missing)
        yield Caveat(f"Not watched, for lack of data: {lacking}.", f"not watched: {lacking}")


def _too_long(store: Store, run: Run) -> Iterator[Caveat]:
    adaptations = get_series(store, run.series).adaptations
    if adaptations and (left_out := adaptations.too_long):
        reason = f"{counted(len(left_out), 'item')} left out as too long"
        yield Caveat(f"{capitalised(reason)} for this model.", reason, items=left_out)
    failed = run.summary.outcomes[Outcome.ERROR]
    rows = sample_rows(store, run.id, ("item", "error_kind")) if failed else ()
    if refused := [item for item, kind in rows if kind == FaultKind.TOO_LONG]:
        count = counted(len(refused), "item")
        text = f"In the latest usable run, the host refused {count} as too long."
        yield Caveat(text, f"{count} refused as too long", items=tuple(refused))


def _hosts(store: Store, runs: Sequence[Run]) -> str:
    hosts = host_tallies(store, [run.id for run in runs])
    replies = sum(count for count, _ in hosts.values())
    shares = [
        f"{one_line(host, 40)} ({count / replies:.0%} of replies, {percent(tally.accuracy)} right)"
        for host, (count, tally) in list(hosts.items())[:_NAMED_HOSTS]
    ]
    return (
        f"Requests are spread over {counted(len(hosts), 'host')}: {listed(shares)}."
        " A change in the mix would look like a change in the model."
    )
