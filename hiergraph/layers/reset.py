"""Initializing a layer's parts again."""

from torch import nn


def reset_children(module: nn.Module) -> None:
    """Call `reset_parameters` on each part of a module, going into the containers that have none."""
    for child in module.children():
        if callable(reset := getattr(child, "reset_parameters", None)):
            reset()
        else:
            reset_children(child)
