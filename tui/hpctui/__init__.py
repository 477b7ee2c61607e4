"""A terminal dashboard for batch clusters. Only what this file exports is public; every module is internal."""

__all__ = ["__version__"]
__version__ = "0.1.0"
