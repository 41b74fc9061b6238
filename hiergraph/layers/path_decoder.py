"""HECTOR's Transformer decoder over paths of labels."""

from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.beam_search import Beams, Scorer, rank_in_group
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.precision import widened
from hiergraph.layers.reset import reset_children
from hiergraph.layers.transformer import Attention, Block, KeysValues, sinusoids


class PathDecoder(nn.Module):
    """Predict the next label of a path, or the path's end, with a Transformer decoder that attends to the text.

    The decoder of [HECTOR (Ostapuk et al., 2024)](https://dblp.org/search?q=Follow+the+Path+Hierarchy-Aware+Extreme+Multi-Label+Completion).
    For a path `l_1, ..., l_t`, with a learned start token at depth 0:

    ```text
    x_t = embedding(l_t) + sinusoid(t) + condition
    h_t = LayerNorm(blocks(x_0, ..., x_t; memory))
    p(next token | l_1, ..., l_t) = softmax(predict(h_t))
    ```

    Each block has causal self-attention, cross-attention to `memory` and a feed-forward network.

    Args:
        num_labels: The number of labels. The prediction's last column, `num_labels`, is the end token.
        channels: The size of a label embedding and of a memory token.
        num_layers: The number of blocks.
        heads: The number of attention heads.
        feedforward: The width of each block's feed-forward network.
        dropout: The dropout on embeddings and inside the blocks.
        max_depth: The most labels on a path.
        norm_first: Normalize the input of each part of a block. False normalizes its output, as the paper's
            Transformer does, and leaves out the last LayerNorm.

    Attributes:
        embedding: The label embeddings.
        predict: The prediction layer, from the output of `forward` to logits.

    Shapes:
        - `labels`: `[documents, length]`.
        - `memory`: `[documents, tokens, channels]`.
        - output: `[documents, 1 + length, channels]`, which `predict` maps to `num_labels + 1` logits.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import BeamSearch, PathDecoder
        >>> decoder = PathDecoder(num_labels=3, channels=8).eval()
        >>> memory = torch.randn(2, 5, 8)
        >>> decoder.predict(decoder(torch.tensor([[0, 1], [0, 2]]), memory)).shape
        torch.Size([2, 3, 4])
        >>> search = BeamSearch(torch.tensor([[0, 0], [1, 2]]), num_labels=3)
        >>> search(decoder.scorer(memory), num_documents=2).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        num_labels: int,
        channels: int,
        num_layers: int = 1,
        heads: int = 4,
        feedforward: int = 512,
        dropout: float = 0.1,
        max_depth: int = 32,
        *,
        norm_first: bool = True,
    ) -> None:
        super().__init__()
        self.max_depth, self.rounds = max_depth, max_depth.bit_length()
        self.embedding, self.start = nn.Embedding(num_labels, channels), nn.Parameter(torch.randn(channels))
        self.blocks = nn.ModuleList(
            Block(channels, heads, feedforward, dropout, cross=True, norm_first=norm_first) for _ in range(num_layers)
        )
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(channels) if norm_first else nn.Identity()
        self.predict = nn.Linear(channels, num_labels + 1)

    def reset_parameters(self) -> None:
        """Initialize the weights again."""
        reset_children(self)
        nn.init.normal_(self.start)

    def forward(
        self,
        labels: Tensor,
        memory: Tensor,
        memory_mask: Tensor | None = None,
        previous: Tensor | None = None,
        condition: Tensor | None = None,
    ) -> Tensor:
        """Decode given paths in one pass, as in training with teacher forcing.

        Args:
            labels: `[documents, length]` ids, or their embeddings with a third dimension.
            memory: `[documents, tokens, channels]`, the encoded texts.
            memory_mask: `[documents, tokens]`, False for padding.
            previous: `[documents, length]`, the place in `labels` of each label's parent, or -1 at the top.
                A label sees only its ancestors, so one row can hold many paths. By default a row is one path.
            condition: `[documents, channels]`, added to every input.

        Returns:
            `[documents, 1 + length, channels]`, the hidden states of the start token and then of each label.
        """
        count, length = labels.size(0), labels.size(1)
        places = torch.arange(length + 1, device=memory.device).expand(count, -1)
        above = (places - 1).clamp(min=0) if previous is None else functional.pad(previous + 1, (1, 0))
        sees = places.unsqueeze(2) == places.unsqueeze(1)
        for done in range(self.rounds):  # each round doubles the reach
            if 1 << done <= length:
                sees = sees | sees.gather(1, above.unsqueeze(2).expand_as(sees))
                above = above.gather(1, above)
        embedded = labels if labels.is_floating_point() else self.embedding(labels)
        x = torch.cat([self.start.expand(count, 1, -1), embedded], 1)
        x = x + sinusoids(sees.sum(2) - 1, x.size(2)).to(x.dtype)
        x = self.dropout(x if condition is None else x + condition.unsqueeze(1))
        mask = None if memory_mask is None else memory_mask.unsqueeze(1)
        for block in self.blocks:
            x = block(x, sees, memory, mask)
        return self.norm(x)

    def scorer(
        self,
        memory: Tensor,
        memory_mask: Tensor | None = None,
        condition: Tensor | None = None,
        embeddings: Tensor | None = None,
    ) -> Scorer:
        """Make the function that scores the next label in one run of `BeamSearch`.

        It caches the attention keys and values of the texts and of the paths so far.

        Args:
            memory: As in `forward`.
            memory_mask: Likewise.
            condition: Likewise.
            embeddings: `[labels, channels]`, for a decoder that was trained on label embeddings of your own.

        Returns:
            A function from `Beams` to `[beams, num_labels + 1]` log-probabilities of the next token.
        """
        blocks = cast(list[Block], self.blocks)
        crosses = cast(list[Attention], [block.cross for block in blocks])
        sources = [cross.keys_values(memory) for cross in crosses]
        mask = None if memory_mask is None else memory_mask.unsqueeze(1)
        embed = self.embedding if embeddings is None else partial(functional.embedding, weight=embeddings)
        pasts: dict[int, KeysValues] = {}

        def score(beams: Beams) -> Tensor:
            documents, depth = beams.documents, beams.paths.size(1)
            x = embed(beams.paths[:, -1]) if depth else self.start.expand(len(documents), -1)
            x = x + sinusoids(documents.new_full((), depth), x.size(1)).to(x.dtype)
            x = (x if condition is None else x + condition[documents]).unsqueeze(1)
            slots = rank_in_group(documents)
            shape = (len(memory), int(slots.max()) + 1, x.size(2))

            def read_memory(layer: int, queries: Tensor) -> Tensor:
                # A document's beams stand side by side as its queries, so that no beam needs a copy of the text.
                grid = queries.new_zeros(shape).index_put_((documents, slots), queries.squeeze(1))
                return crosses[layer](grid, sources[layer], mask)[documents, slots].unsqueeze(1)

            for layer, block in enumerate(blocks):
                past = (pasts[layer][0][beams.origins], pasts[layer][1][beams.origins]) if depth else None
                x, pasts[layer] = block.step(x, partial(read_memory, layer), past)
            return widened(self.predict(self.norm(x.squeeze(1)))).log_softmax(1)

        return score
