"""The analyses of the HVHMC paper."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from hiergraph.arguments import as_labelled
from hiergraph.corpus import Corpus
from hiergraph.decision.tasks import check_level
from hiergraph.errors import InputError
from hiergraph.io.files import Source, replacing
from hiergraph.layers import HorizontalCorrelation
from hiergraph.metrics import f1_scores, ratio
from hiergraph.models.hvhmc import Hvhmc
from hiergraph.models.protocol import Query
from hiergraph.tagger import Tagger

_MOST_PLOTTED, _MOST_CORRELATED, _LABELS_AT_ONCE = 150, 10_000, 256


def label_correlations(tagger: Tagger, level: int = 1) -> tuple[list[str], np.ndarray]:
    """The ids of a level's labels, and their matrix S of Eq. 4. For `hvhmc`."""
    model = _hvhmc(tagger)
    columns = np.flatnonzero(model.taxonomy.levels == check_level(level, model.taxonomy))
    if len(columns) > _MOST_CORRELATED:
        raise InputError(f"level {level} has {len(columns):,} labels; the limit is {_MOST_CORRELATED:,}")
    matrix = HorizontalCorrelation(model.config.sharpness).matrix(model.labels.cpu()[columns])
    return [model.taxonomy.ids[column] for column in columns], matrix.numpy()


def plot_correlations(tagger: Tagger, path: Source, level: int = 1) -> None:
    """Figure 4: write the heatmap of `label_correlations` as an image, such as a PNG or an SVG."""
    from matplotlib.figure import Figure

    ids, matrix = label_correlations(tagger, level)
    if len(ids) > _MOST_PLOTTED:
        raise InputError(f"level {level} has {len(ids):,} labels, and a heatmap holds {_MOST_PLOTTED}")
    names, side = [tagger.taxonomy[id].name[:30] for id in ids], 3.5 + 0.18 * len(ids)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, cmap="viridis"), label="correlation")
    axes.set_xticks(range(len(ids)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(ids)), names, parse_math=False)
    axes.set_title(f"Label correlations at level {level}")
    with replacing(path) as fresh:
        figure.savefig(fresh, format=fresh.suffix[1:] or "png", dpi=120)


def nearest_recall(tagger: Tagger, corpus: Corpus, sizes: Sequence[int] = (20, 50, 70)) -> dict[int | str, float]:
    """Table 5: each label's recall among its nearest documents by cosine, pooled over the labels. For `hvhmc`.

    The key `all` has the recall over every document.
    """
    model = _hvhmc(tagger)
    examples = as_labelled(model.taxonomy, corpus)
    truth = examples.labels
    chosen = tagger._trained().decide(examples.texts, Query.given(truth > truth)).chosen_matrix()
    documents = model.embed(examples.texts)
    documents, most = functional.normalize(documents - documents.mean(0)), min(max(sizes), len(examples))
    nearest = torch.cat([(part @ documents.T).topk(most).indices for part in model.labels.split(_LABELS_AT_ONCE)])
    cells = nearest.flatten().tolist(), np.arange(len(nearest)).repeat(most)
    true, given = (np.asarray(matrix[cells]).reshape(-1, most) for matrix in (truth, chosen))
    recalls = {size: float(ratio((true & given)[:, :size].sum(), true[:, :size].sum())) for size in sizes}
    return {**recalls, "all": f1_scores(truth, chosen)["micro_recall"]}  # type: ignore[dict-item]


def _hvhmc(tagger: Tagger) -> Hvhmc:
    fitted = tagger._trained()
    if not isinstance(fitted.model, Hvhmc) or fitted.revision:
        raise InputError("this analysis reads the label embeddings of the model hvhmc, as it was trained")
    return fitted.model
