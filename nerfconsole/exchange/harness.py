"""What the readers of harness logs share."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from nerfconsole.exchange.incoming import Chunk

_CHUNK_SAMPLES = 50  # a log's replies can be long


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def chunks(run: int, samples: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Chunk]:
    """Numbered samples of one run, all with the same fields."""
    remaining = iter(samples)
    while part := list(islice(remaining, _CHUNK_SAMPLES)):
        columns: dict[str, Any] = {name: [one[name] for _, one in part] for name in part[0][1]}
        yield Chunk([run] * len(part), [number for number, _ in part], columns)
