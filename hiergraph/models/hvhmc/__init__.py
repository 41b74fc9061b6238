"""HVHMC: a loosely coupled graph network with horizontal and vertical label correlations."""

from hiergraph.models.hvhmc.config import HvhmcConfig

__all__ = ["HvhmcConfig"]
