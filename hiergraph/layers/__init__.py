"""Plain torch modules, with tensors in and out. They use nothing else of hiergraph."""

from hiergraph.layers.correlation import HorizontalCorrelation, VerticalCorrelation
from hiergraph.layers.heads import LevelAggregator, LocalGlobalHeads
from hiergraph.layers.lcgcn import LCGCN
from hiergraph.layers.lcgcn_conv import LCGCNConv

__all__ = [
    "LCGCN",
    "HorizontalCorrelation",
    "LCGCNConv",
    "LevelAggregator",
    "LocalGlobalHeads",
    "VerticalCorrelation",
]
