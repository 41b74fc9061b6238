"""HECTOR: a Transformer that reads a text and writes paths of labels."""

from hiergraph.models.hector.config import HectorConfig

__all__ = ["HectorConfig"]
