"""How much of the user's own material a report shows."""

from msgspec import Struct

from nerfconsole.providers.presets import PRESETS
from nerfconsole.reports.evidence import Evidence


class Shown(Struct, frozen=True, kw_only=True):
    text: bool = True  # prompts, targets and replies
    items: bool = True  # their ids, which in a user's file can be the questions themselves
    endpoint: bool = True
    notes: bool = True  # and the reasons for flags


def for_public(evidence: Evidence, *, text: bool, private: bool) -> Shown:
    """Without `private`, only what anyone could have asked a public endpoint."""
    if private:
        return Shown(text=text)
    settings = evidence.series.settings if evidence.series else {}
    public_panel = evidence.panel is not None and not evidence.panel.private
    preset = PRESETS.get(evidence.provider or "")
    return Shown(
        text=text and public_panel and "system" not in settings,  # a reply may quote that prompt
        items=public_panel,
        endpoint=settings.get("endpoint") in (None, preset and preset.base_url),
        notes=False,
    )
