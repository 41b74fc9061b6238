"""Training `hybrid`."""

from itertools import chain

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph import processes
from hiergraph.graphs import core_graph, normalized_graph
from hiergraph.models.features import Words, embedding_table, sample_terms
from hiergraph.models.graph_embedding import GraphEmbedding, label_centroids
from hiergraph.models.hybrid.config import HybridConfig
from hiergraph.models.hybrid.drills import draw_drill
from hiergraph.models.hybrid.lexical import LexicalProblem
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.models.hybrid.reader import Arrays
from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.mentions import Mentions, name_tokens
from hiergraph.models.protocol import Course, Examples
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf
from hiergraph.text.bigrams import Bigrams
from hiergraph.text.encoders import Encoder, fetch_encoder
from hiergraph.text.vectors import starting_vectors

# The length of the lexical weights that a label's name starts with, and of its starting output embedding.
_NAME_WEIGHT, _OUTPUT_LENGTH = 0.5, 0.3
_CENTRED_TEXTS = 256


class HybridCourse(Course):
    """Solves the lexical expert at once, and trains the neural one in the shared loop."""

    model: Hybrid
    usual_epochs = 12
    names: nn.Embedding | None
    encoded: Tensor | None

    def __init__(self, taxonomy: Taxonomy, config: HybridConfig, examples: Examples, device: torch.device) -> None:
        super().__init__()
        owners, names = name_tokens(taxonomy) if config.names else ([], [])
        words = Words.fit(examples.texts, config, min_count=2, also=list(set(chain.from_iterable(names))))
        self.config, self.limits, self.lengths, self.cut = (
            config,
            examples.limits,
            words.tokens.lengths,
            words.tokens.cut,
        )
        embedded = words.features[:, : config.embedded_words]
        vectors = starting_vectors(
            embedded, words.vocabulary.words[: config.embedded_words], config.dim, config.vectors
        )
        routes = Routes.plan(
            taxonomy, processes.from_first(label_centroids(vectors, embedded, examples.labels).numpy())
        )
        arrays = _text_arrays(words, config) | {
            "routes.offsets": routes.parents.indptr,
            "routes.parents": routes.parents.indices,
        }
        arrays |= _prefixed("mentions", vars(Mentions.fit(owners, names, words.vocabulary, words.tfidf.idf)))
        if config.encoder:
            arrays["encoder"], pretrained = fetch_encoder(config.encoder)
        self.model = Hybrid(taxonomy, config, words.vocabulary, arrays)
        self.texts, self.names, self.encoded = examples.texts, None, None
        if self.model.encoder is not None:
            self.model.encoder.adopt(pretrained, config.encoder_rate)
            self._encode_once(self.model.encoder.to(device), taxonomy)
        reading = self.model.reader.read(words.tokens)
        self.features, self.truth = reading.words, routes.widen(examples.labels)
        named = words.tfidf.transform(words.vocabulary.encode(taxonomy.names)) * np.float32(_NAME_WEIGHT * config.names)
        named.resize(routes.root, named.shape[1])
        problem = LexicalProblem(reading, self.truth, examples.limits, routes, named, config.prune)
        arrays |= _prefixed("lexical", problem.solve(config.cost))
        start = torch.cat([vectors, _OUTPUT_LENGTH * label_centroids(vectors, self.features, self.truth)])
        graph = None
        if config.graph:
            graph = normalized_graph(core_graph(words.tokens, self.truth, len(vectors), max_edges=config.max_edges)).to(
                device
            )
        self.embedding = GraphEmbedding(start, graph, config)
        self.biases = embedding_table(_step_priors(self.truth, routes).unsqueeze(1), config)
        self.known = embedding_table(torch.zeros(routes.root, config.dim), config)

    def forward(self, rows: np.ndarray) -> Tensor:
        model, device = self.model, self.model.device
        terms, documents = sample_terms(self.features, rows, self.config.word_dropout, device)
        drill = draw_drill(self.truth[rows], self.limits[rows], model.routes, device)
        embeddings = self.embedding(torch.cat([terms, drill.nodes + len(model.words)]))
        words, outputs = embeddings.split([len(terms), len(drill.nodes)])
        encoded = None
        if model.encoder is not None and self.names is not None:
            outputs = torch.cat([outputs, self.names(drill.nodes)], 1)
            if self.encoded is None:
                encoded = model.encoder([self.texts[row] for row in rows])
            else:
                encoded = self.encoded[rows].to(device)
        hidden = model(documents @ words, drill.known @ self.known(drill.known_nodes), drill.tasks, encoded)
        logits = torch.addmm(self.biases(drill.nodes).T, hidden, outputs.T).flatten().gather(0, drill.places)
        return functional.binary_cross_entropy_with_logits(logits.float(), drill.truth, reduction="sum") / len(rows)

    def publish(self) -> None:
        model = self.model
        words, outputs = self.embedding.everything().split([len(model.words), len(model.outputs)])
        if self.names is not None:
            outputs = torch.cat([outputs, self.names.weight], 1)
        fresh = (words, outputs, self.biases.weight.squeeze(1), self.known.weight)
        for buffer, weights in zip((model.words, model.outputs, model.biases, model.known), fresh, strict=True):
            buffer.copy_(weights)

    @torch.no_grad()
    def _encode_once(self, encoder: Encoder, taxonomy: Taxonomy) -> None:
        """A label's output embedding gains a part that meets the text's vector, and starts as its name's vector."""
        sample = self.texts[:_CENTRED_TEXTS] if self.config.finetune else self.texts
        encoded = encoder.eval()(sample)
        encoder.centre.copy_(encoded.mean(0))
        self.encoded = None if self.config.finetune else (encoded - encoder.centre).cpu()
        names = encoder(taxonomy.names).cpu()
        names = functional.pad(names - names.mean(0), (0, 0, 0, self.model.routes.root - len(taxonomy)))
        self.names = embedding_table(_OUTPUT_LENGTH * self.config.names * names, self.config)


def _text_arrays(words: Words, config: HybridConfig) -> Arrays:
    bigrams = Bigrams.fit(words.tokens, 2, config.bigrams)
    pairs = Tfidf.fit(bigrams.encode(words.tokens), max(len(bigrams.keys), 1))
    return {"idf": words.tfidf.idf, "bigrams": bigrams.keys, "bigram_idf": pairs.idf}


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _step_priors(truth: sp.csr_matrix, routes: Routes) -> Tensor:
    """The logit of each node's share among the documents of its commonest parent."""
    support = np.append(truth.getnnz(0), truth.shape[0])
    above = np.maximum.reduceat(support[routes.parents.indices], routes.parents.indptr[:-2])
    siblings = np.diff(routes.children.indptr)[routes.homes[:-1]]
    return torch.from_numpy((support[:-1] + 1 / (siblings + 1)) / (above + 1)).float().logit()
