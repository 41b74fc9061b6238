"""A reading's controls as a model stores them. They are numbers alone, and name no record and no label."""

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays
from hiergraph.inference.controls import IS_COMPLETE, NUM_FEATURES, Controls, Lack, Suggestions


def encode_controls(controls: Controls) -> ArrayDict:
    """All that the controls hold."""
    suggestions = controls.suggestions
    return {
        "lacks": controls.lacks,
        "features": suggestions.features,
        "rows": suggestions.rows,
        "scores": suggestions.scores,
        "child_scores": suggestions.child_scores,
        "thresholds": suggestions.thresholds,
        "right": controls.right,
        "lack_weights": controls.lack_weights,
        "one_label_weights": controls.one_label_weights,
    }


def decode_controls(arrays: CheckedArrays) -> Controls:
    """The controls that `encode_controls` gave these arrays for."""
    lacks = arrays.within("lacks", np.uint8, 0, max(Lack), None)
    arrays.require(IS_COMPLETE[lacks].any(), "lacks", "has no complete record")
    rows = arrays.within("rows", np.int32, 0, len(lacks) - 1, None)
    suggestions = Suggestions(
        features=arrays.take("features", np.float32, len(lacks), NUM_FEATURES),
        rows=rows,
        scores=arrays.within("scores", np.float32, 0, 1, len(rows)),
        child_scores=arrays.within("child_scores", np.float32, 0, 1, len(rows)),
        thresholds=arrays.within("thresholds", np.float32, 0, 1, len(rows)),
    )
    return Controls(
        suggestions=suggestions,
        lacks=lacks,
        right=arrays.take("right", bool, len(rows)),
        lack_weights=arrays.take("lack_weights", np.float32, NUM_FEATURES, len(Lack)),
        one_label_weights=arrays.take("one_label_weights", np.float32, 1 + NUM_FEATURES),
    )
