"""One wrong setting, among files that include and override each other. Each level adds a file."""

from collections.abc import Iterator
from itertools import pairwise

from nerfconsole.probes.agent.task import Step, task
from nerfconsole.probes.probe import ADJECTIVES, NOUNS, Draw, Probe
from nerfconsole.records import Item
from nerfconsole.simulated_tools import READ_FILE, SET_VALUE

_MAIN = "main.conf"


def _make(draw: Draw, level: int, _form: int) -> Item:
    paths = [_MAIN, *(f"{word}.conf" for word in draw.labels(ADJECTIVES, level - 1))]
    includes: dict[str, list[str]] = {path: [] for path in paths}
    for place, path in enumerate(paths[1:], 1):
        includes[draw.pick(paths[:place])].append(path)
    ranked = list(_by_precedence(_MAIN, includes))
    names = [f"{word}_size" for word in draw.labels(NOUNS, 3 + level)]
    trail, others = names[: 1 + level // 3], names[1 + level // 3 :]

    # Each name of the trail is set in several files. Only the winner's leads on.
    settings: dict[str, dict[str, str]] = {path: {} for path in paths}
    for name, following in pairwise([*trail, ""]):
        holders = draw.some(ranked[1:] or ranked, 1 + level // 3)
        winner = min(holders, key=ranked.index)
        for path in holders:
            refers_to = following if path == winner else following and draw.pick(others)
            settings[path][name] = f"${refers_to}" if refers_to else str(draw.digits(3))
    for name in others:
        for path in draw.some(paths, 2):
            settings[path][name] = str(draw.digits(3))

    files = {}
    for path in paths:
        lines = draw.shuffled(f"{name} = {value}" for name, value in settings[path].items())
        files[path] = "\n".join([f"# {path}", *(f"include {p}" for p in includes[path]), *lines])
    value = draw.digits(4)
    route: list[Step] = [("read_file", {"path": path}) for path in ranked]
    route.append(("set_value", {"path": winner, "setting": trail[-1], "value": value}))
    end_state = {f"{winner} {trail[-1]}": value}
    tools = (READ_FILE, SET_VALUE)
    return task(_request(level, trail[0], value), tools, route, end_state, files=files)


def _by_precedence(path: str, includes: dict[str, list[str]]) -> Iterator[str]:
    yield path
    for included in reversed(includes[path]):
        yield from _by_precedence(included, includes)


def _request(level: int, name: str, value: int) -> str:
    rules = [f"A program reads its settings from {_MAIN}."]
    if level >= 2:
        rules.append("A line `include FILE` brings in that file's settings, with all it includes.")
    if level >= 3:
        rules.append(
            "A file's own settings override those that it includes, and a later include overrides"
            " an earlier one. A value `$NAME` stands for the value that NAME has once all the"
            " files are read."
        )
    return (
        f"{' '.join(rules)} The program gets the wrong {name}: it should be {value}. Find the one"
        " line that holds the number which takes effect, and change that line alone."
    )


PROBE = Probe(
    name="files",
    asks="finding and fixing one value among files",
    make=_make,
    needs="tools",
    converses=True,
)
