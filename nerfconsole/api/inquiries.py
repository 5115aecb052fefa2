from collections.abc import Sequence

from nerfconsole.api.calls import as_list, open_store, raise_or_return, wait_for
from nerfconsole.asking.inquiry import Answer, inquire
from nerfconsole.errors import InputError


def ask(
    prompt: str,
    model: str | Sequence[str],
    *,
    target: str | None = None,
    times: int = 1,
    keep: str | None = None,
    include_private: bool = False,
) -> list[Answer]:
    """Ask one prompt of each model at once, `times` times. It never counts as a run of the watch.

    `target` grades the replies, and `keep` adds the prompt to a panel of yours. If a model fails,
    NerfError is raised with every answer in its `result`.
    """
    if not isinstance(prompt, str):
        raise InputError("The prompt must be a string.")

    async def work() -> list[Answer]:
        with open_store() as store:
            inquiry = inquire(store, prompt, as_list(model), target, allow_secrets=include_private)
            if keep is not None:
                inquiry.keep(store, keep, target)
            await inquiry.ask(store, times)
            return raise_or_return(inquiry.failure(), inquiry.answers())

    return wait_for(work())
