"""The documented import path of the settings that every model has."""

from hiergraph.scoring.config import Config

__all__ = ["Config"]
