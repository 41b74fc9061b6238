"""The decoder of HECTOR."""

from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.beam_search import Beams, Scorer, rank_in_group
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.transformer import Block, KeysValues, sinusoids


class PathDecoder(nn.Module):
    """A Transformer decoder that reads a path of labels and predicts the next label, or the path's end.

    Args:
        num_labels: The number of labels. The prediction's last column, `num_labels`, is the end token.
        channels: The size of a label embedding and of a memory token.
        num_layers: The number of blocks.
        heads: The number of attention heads.
        feedforward: The width of each block's feed-forward network.
        dropout: The dropout on embeddings and inside the blocks.
        max_depth: The most labels on a path.

    Attributes:
        embedding: The label embeddings.
        predict: The prediction layer, from the output of `forward` to logits.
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
    ) -> None:
        super().__init__()
        self.max_depth = max_depth
        self.embedding, self.start = nn.Embedding(num_labels, channels), nn.Parameter(torch.randn(channels))
        self.blocks = nn.ModuleList(Block(channels, heads, feedforward, dropout, cross=True) for _ in range(num_layers))
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(channels)
        self.predict = nn.Linear(channels, num_labels + 1)

    def forward(
        self,
        labels: Tensor,
        memory: Tensor,
        memory_mask: Tensor | None = None,
        previous: Tensor | None = None,
        condition: Tensor | None = None,
    ) -> Tensor:
        """Teacher forcing: `[documents, 1 + length, channels]`, for the start token and then for each label.

        Args:
            labels: `[documents, length]` ids, or their embeddings with a third dimension.
            memory: `[documents, tokens, channels]`, the encoded texts.
            memory_mask: `[documents, tokens]`, False for padding.
            previous: `[documents, length]`, the place in `labels` of each label's parent, or -1 at the top.
                A label sees only its ancestors, so one row can hold many paths. By default a row is one path.
            condition: `[documents, channels]`, added to every input.
        """
        count, length = labels.shape[:2]
        places = torch.arange(length + 1, device=memory.device).expand(count, -1)
        above = (places - 1).clamp(min=0) if previous is None else functional.pad(previous + 1, (1, 0))
        sees = places.unsqueeze(2) == places.unsqueeze(1)
        for _ in range(min(length, self.max_depth).bit_length()):  # each round doubles the reach
            sees = sees | sees.gather(1, above.unsqueeze(2).expand_as(sees))
            above = above.gather(1, above)
        embedded = labels if labels.is_floating_point() else self.embedding(labels)
        x = torch.cat([self.start.expand(count, 1, -1), embedded], 1) + sinusoids(sees.sum(2) - 1, len(self.start))
        x = self.dropout(x if condition is None else x + condition.unsqueeze(1))
        mask = None if memory_mask is None else memory_mask.unsqueeze(1)
        for block in cast(list[Block], self.blocks):
            x, _ = block(x, sees, partial(block.cross, source=block.cross.keys_values(memory), mask=mask))
        return self.norm(x)

    def scorer(self, memory: Tensor, memory_mask: Tensor | None = None, condition: Tensor | None = None) -> Scorer:
        """A step scorer for one `BeamSearch`. It computes the keys and values of the texts and of each label once."""
        blocks = cast(list[Block], self.blocks)
        sources = [block.cross.keys_values(memory) for block in blocks]
        mask = None if memory_mask is None else memory_mask.unsqueeze(1)
        pasts: dict[int, KeysValues] = {}

        def score(beams: Beams) -> Tensor:
            documents, depth = beams.documents, beams.paths.size(1)
            x = self.embedding(beams.paths[:, -1]) if depth else self.start.expand(len(documents), -1)
            x = x + sinusoids(documents.new_full((), depth), x.size(1))
            x = (x if condition is None else x + condition[documents]).unsqueeze(1)
            slots = rank_in_group(documents)
            shape = (len(memory), int(slots.max()) + 1, x.size(2))

            def read_memory(layer: int, queries: Tensor) -> Tensor:
                # A document's beams stand side by side as its queries, so that no beam needs a copy of the text.
                grid = queries.new_zeros(shape).index_put_((documents, slots), queries.squeeze(1))
                return blocks[layer].cross(grid, sources[layer], mask)[documents, slots].unsqueeze(1)

            for layer, block in enumerate(blocks):
                past = tuple(each[beams.origins] for each in pasts[layer]) if depth else None
                x, pasts[layer] = block(x, None, partial(read_memory, layer), past)
            return self.predict(self.norm(x.squeeze(1))).float().log_softmax(1)

        return score
