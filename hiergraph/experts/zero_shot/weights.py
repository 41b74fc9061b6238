"""The weights of the parts of a zero-shot logit.

They are the rounded result of one softmax regression over the validation documents of seven corpora.
`benchmarks/zero_shot_weights.py` fits them again, but for those of an encoder.
"""

from hiergraph.experts.zero_shot.scorer import Similarity

# The similarities of a text's terms to a label's.
SIMILARITIES = {
    Similarity.NAMES: 1.6,
    Similarity.DESCRIPTION: 3.0,
    Similarity.PARENTS: 1.1,
    Similarity.CHILDREN: 0.4,
}
# The features of the names expert, by their names. Its other features have the weight 0.
MATCHES = {
    "log_score": 1.3,
    "earliness": 0.6,
    "log_ambiguity": -0.6,
    "share": 1.1,
    "closeness": -1.4,
}

# The bias of a label without children.
LEAF = 0.8
# The bias for the logarithm of a label's number of children.
LOG_CHILDREN = 0.2
# The bias of a label that seems to be a mere heading.
HEADING = -2.0
# The bias for the mean similarity of a label's names to the texts. A name that is like most texts says little.
MEAN_SIMILARITY = -4.5

# The product of a text's latent semantic vector with the centroid of a label's texts.
LATENT_CENTROID = 4.0
# The same for an encoder's vectors.
ENCODED_CENTROID = 8.0
# The product of an encoder's vectors of a text and of a label's name.
ENCODED_NAME = 10.0
# The bias for the mean of that product over the texts, relative to its weight.
ENCODED_MEAN_SIMILARITY = -0.8
# The bias of every label where there is an encoder, relative to the same weight.
ENCODED_BIAS = -0.1
