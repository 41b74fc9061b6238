"""The walk down the label tree: best first, so that only the children of likely nodes are scored."""

from hiergraph.experts.walk.batch import WALK_FEATURES, WalkFeature, walk

__all__ = ["WALK_FEATURES", "WalkFeature", "walk"]
