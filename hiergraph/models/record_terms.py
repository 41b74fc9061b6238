"""The terms by which a model's table describes its records."""

from collections.abc import Sequence

import scipy.sparse as sp

from hiergraph.experts.neighbors.search import heaviest_terms
from hiergraph.records.table import no_terms
from hiergraph.scoring.scorer import Scorer

# With more of a record's terms than this, hardly any other neighbors are found.
_KEPT_TERMS = 96


def record_terms(scorer: Scorer, texts: Sequence[str]) -> sp.csr_matrix:
    """The terms that the table is to have for any number of texts."""
    return pruned(scorer.read(texts).terms) if texts else no_terms(0, scorer.num_terms)


def pruned(terms: sp.csr_matrix) -> sp.csr_matrix:
    """The heaviest terms of each row, as the table has them."""
    return heaviest_terms(terms, _KEPT_TERMS).to_matrix(terms.shape[1])
