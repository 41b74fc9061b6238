"""`hiergraph demo`."""

import textwrap

from hiergraph.cli.options import Device

_SHOWN = 4


def demo(device: Device = "auto") -> None:
    """Train on the docstrings of the installed libraries, and tag a few. Nothing is downloaded."""
    from hiergraph import Tagger, datasets, review
    from hiergraph.cli.printing import print_answer, print_figures

    data = datasets.load("docstrings")
    print(f"{len(data.train):,} docstrings to learn from, labelled with {len(data.taxonomy)} packages and subpackages")
    tagger = Tagger(data.taxonomy, device=device, verbose=True).fit(data.train, validation=data.validation)
    print_figures(review.evaluate(tagger, data.test))
    shown = data.test.subset(range(_SHOWN))
    for text, labels, answer in zip(shown.texts, shown.labels, tagger.suggest(shown.texts), strict=True):
        print(f"\n{textwrap.shorten(text, 160)}")
        print_answer(data.taxonomy, answer, f"really in {labels[0]}; tagged as")
