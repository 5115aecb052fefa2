"""Tells you whether an LLM you rely on has quietly got worse.

The public interface is the command line, its JSON, the file formats and the store's tables.
Every module of this package is private and may change in any release.
"""

__all__ = ["__version__"]
__version__ = "0.2.0"
