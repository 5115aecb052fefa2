"""Adds items to a user's panel and retires them, while its series, baseline and alarm go on."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.graders.grading import grade, pick_grader
from nerfconsole.panels.exposure import SecretError, secrets_in
from nerfconsole.panels.fields import one_spelling, text_of
from nerfconsole.panels.freeze import content_hash, freeze
from nerfconsole.panels.library import check_name, corrected_items, listed_name, own_panel
from nerfconsole.panels.own_items import MAX_ITEMS, own_item
from nerfconsole.records import Item, Message, Outcome, Panel, Reply
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import add_items, name_panel, panel_names, set_asked, stored_panel
from nerfconsole.text import one_line

_LONGEST_ANSWER = 80  # characters; a longer one would hardly be given twice word for word


class Growth(Struct, frozen=True):
    panel: Panel  # as it is asked from now on
    items: tuple[Item, ...]  # those that were given, with their ids in the panel
    added: tuple[Item, ...]  # those of them that it did not ask before
    retired: tuple[str, ...] = ()  # items that asked the same with another key


class Key(Struct, frozen=True):
    """What makes a reply to a kept prompt right. A prompt with no key is watched for change."""

    kind: Literal["answer", "phrase", "none"] = "none"
    text: str = ""


def append_items(store: Store, name: str, items: Sequence[Item]) -> Growth:
    """Adds items to a user's panel. One that it holds already keeps its id and its history."""
    with store.transaction():
        panel = own_panel(store, name)
        asked, ever = {item.id for item in panel.items}, stored_panel(store, panel.hash) or panel
        corrected = corrected_items(store, ever).values()
        held = {_content(item): item for item in (*ever.items, *corrected)}
        taken, given = {item.id for item in ever.items}, dict[str, Item]()
        for item in items:
            if (content := _content(item)) not in held:
                held[content] = _with_free_id(item, content, taken)
                taken.add(held[content].id)
            given[held[content].id] = held[content]
        added = [item for item in given.values() if item.id not in asked]
        # Two tests may make different assertions of one prompt, but it has one right answer.
        rekeyed = {_request(item) for item in added if item.grader != "assert"}
        retired = [i.id for i in panel.items if i.id not in given and _request(i) in rekeyed]
        if len(asked) + len(added) - len(retired) > MAX_ITEMS:
            raise InputError(f"A panel may hold {MAX_ITEMS:,} items. Start another panel.")
        add_items(store, panel.hash, added)
        for item in added:
            set_asked(store, panel.name, item.id, True)
        for old in retired:
            set_asked(store, panel.name, old, False)
        return Growth(own_panel(store, name), tuple(given.values()), tuple(added), tuple(retired))


def retire_items(store: Store, name: str, ids: Sequence[str]) -> Panel:
    """Stops asking some items. Their samples stay, and appending one again resumes it."""
    with store.transaction():
        panel = own_panel(store, name)
        asked = {item.id for item in panel.items}
        if unknown := [item for item in ids if item not in asked]:
            raise InputError(
                f"{panel.name} asks no item '{one_line(unknown[0])}'.\n"
                "`nerfconsole panel show` lists the ids."
            )
        if asked <= set(ids):
            raise InputError("A panel needs one item at least. Add another first, or remove it.")
        for item in ids:
            set_asked(store, panel.name, item, False)
        return own_panel(store, name)


def keep_prompt(
    store: Store, name: str, prompt: str, key: Key, *, allow_secrets: bool = False
) -> Growth:
    """Keeps a prompt as an item of a user's panel, which is made if need be.

    What looks like a secret raises SecretError, and nothing is stored, unless it is allowed.
    """
    item = prompt_item(prompt, key)
    if not allow_secrets and (secrets := secrets_in([item], store.home.config())):
        raise SecretError(f"The prompt seems to hold {', '.join(secrets)}, and was not kept.")
    with store.transaction():
        if listed_name(store, name) in panel_names(store):
            return append_items(store, name, [item])
        check_name(name)
        name_panel(store, panel := freeze(name, [item], description="Kept prompts", private=True))
        return Growth(panel, (item,), (item,))


def prompt_item(prompt: str, key: Key) -> Item:
    """The item that keeping a prompt would make."""
    question, target = text_of(prompt, "the prompt"), text_of(key.text, "the key")
    if not question or (key.kind != "none" and not target):
        raise InputError(f"The {key.kind if question else 'prompt'} is empty. Type one.")
    grader = {"answer": pick_grader(target), "phrase": "contains", "none": "open"}[key.kind]
    target = "" if key.kind == "none" else one_spelling(target, grader)
    try:
        return own_item((Message("user", question),), grader=grader, target=target)
    except ValueError as error:
        raise InputError(f"This cannot be kept: {error}.") from None


def outcome_under(prompt: str, key: Key, reply: Reply) -> Outcome:
    """How a reply would be graded, were its prompt kept with this key."""
    return grade(prompt_item(prompt, key), reply).outcome


def offered_answer(prompt: str, reply: Reply) -> str | None:
    """The reply's own final answer, if it has a short one that would grade it as right."""
    # Given any key of its kind, a grader says what it read.
    words, number = (grade(prompt_item(prompt, Key("answer", k)), reply).answer or "" for k in "?0")
    answer = (number if number and number in words else words or number).strip().rstrip(".")
    if not answer or len(answer) > _LONGEST_ANSWER:
        return None
    return answer if outcome_under(prompt, Key("answer", answer), reply) == "correct" else None


def _request(item: Item) -> str:
    return content_hash(to_builtins([item.messages, item.tools, item.constraints]))


def _content(item: Item) -> str:
    return content_hash([_request(item), item.grader, item.target, item.alternatives])


def _with_free_id(item: Item, content: str, taken: set[str]) -> Item:
    """An id never changes its meaning, here or in a teammate's copy of the panel."""
    if item.id.startswith("q-"):  # one of ours, which names the question alone
        return replace(item, id=f"q-{content[:10]}")
    return replace(item, id=f"{item.id}-{content[:6]}") if item.id in taken else item
