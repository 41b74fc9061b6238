"""The documented import path of the settings of a model's graph."""

from hiergraph.scoring.config import GraphConfig

__all__ = ["GraphConfig"]
