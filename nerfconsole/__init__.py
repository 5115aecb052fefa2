"""Tells you whether an LLM you rely on has quietly got worse.

The names in `__all__` are public. Every module of this package is private, and may change in any
release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Answer",
    "CheckError",
    "Checkup",
    "Comparison",
    "InputError",
    "ModelCost",
    "NerfError",
    "RunResult",
    "Status",
    "__version__",
    "ask",
    "compare",
    "diagnose",
    "history",
    "in_background",
    "run",
    "status",
]

_MODULES = {
    "api.inquiries": ("ask", "Answer"),
    "api.calls": ("in_background",),
    "api.comparisons": ("compare", "Comparison"),
    "api.checkups": ("diagnose", "Checkup"),
    "api.statuses": ("status", "history", "Status", "RunResult"),
    "api.runs": ("run", "ModelCost"),
    "errors": ("NerfError", "InputError", "CheckError"),
}

if TYPE_CHECKING:
    from nerfconsole.api.calls import in_background
    from nerfconsole.api.checkups import diagnose
    from nerfconsole.api.comparisons import compare
    from nerfconsole.api.inquiries import ask
    from nerfconsole.api.runs import run
    from nerfconsole.api.statuses import history, status
    from nerfconsole.asking.inquiry import Answer
    from nerfconsole.comparison.records import Comparison
    from nerfconsole.diagnosis.checkup import Checkup
    from nerfconsole.errors import CheckError, InputError, NerfError
    from nerfconsole.runner.budget import ModelCost
    from nerfconsole.watch.results import RunResult, Status
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
