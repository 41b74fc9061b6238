"""The layers of HVHMC and HECTOR, as plain torch modules that use nothing else of hiergraph."""

from hiergraph.layers.beam_search import Beams, BeamSearch
from hiergraph.layers.correlation import HorizontalCorrelation, VerticalCorrelation
from hiergraph.layers.heads import LevelAggregator, LocalGlobalHeads
from hiergraph.layers.lcgcn import LCGCN
from hiergraph.layers.lcgcn_conv import LCGCNConv
from hiergraph.layers.path_decoder import PathDecoder
from hiergraph.layers.smoothing import LevelSmoothingLoss

__all__ = [
    "LCGCN",
    "BeamSearch",
    "Beams",
    "HorizontalCorrelation",
    "LCGCNConv",
    "LevelAggregator",
    "LevelSmoothingLoss",
    "LocalGlobalHeads",
    "PathDecoder",
    "VerticalCorrelation",
]
