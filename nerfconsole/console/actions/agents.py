"""Coding agents: the agreement that keeps them on the main screen, and a watch of their model."""

from nerfconsole.agent_logs.records import Timeline
from nerfconsole.console.actions.models import watch
from nerfconsole.console.content import plain
from nerfconsole.console.dialogs.dialog import Choice, Pick
from nerfconsole.console.session import Session
from nerfconsole.errors import InputError
from nerfconsole.records import Model
from nerfconsole.store.agent_logs import set_agreement

_TERMS = (
    "The console and the schedule then read your agents' logs as they grow, and alert you to a"
    " change. Nothing is sent. Only counts are kept: no prompt, reply or path."
)


async def ask_agreement(app: Session) -> bool:
    """Returns whether the user answered."""
    choices = [
        Choice("yes", "each agent gets a row, with its findings", "Keep them current"),
        Choice("no", "logs are read only when you open them", "No"),
    ]
    pick = Pick("Coding agents on the main screen?", choices, plain(_TERMS))
    if (chosen := await app.push_screen_wait(pick)) is None:
        return False
    await app.write(lambda store: set_agreement(store, chosen == "yes"))
    app.refresh_agents()
    return True


async def watch_agent(app: Session, timeline: Timeline) -> None:
    """Logs cannot show that answers got worse. A panel, asked through the same CLI, can."""
    provider, model_id, effort = timeline.provider, timeline.model, timeline.effort
    if not (provider and model_id):
        raise InputError(f"{timeline.agent} cannot be asked from here. Add its model by its API.")
    name = f"{model_id}-{effort}" if effort else model_id
    if app.demo:
        provider, model_id = "simulated", "low-effort"
    await watch(app, Model(name=name, provider=provider, model_id=model_id, effort=effort))
