"""Whether a long text is read whole: its subject first against last, and the time to tag it against its length."""

import argparse
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

from corpora import Data, read, score_assigned
from measure import median_seconds, print_table

from hiergraph import Corpus, Tagger

# Other matter that is about no subject. `--matter` takes a real text in its place.
FRONT_MATTER = """This report was prepared for the members at their request. The views in it are those of its authors,
who thank all those who gave their time and read earlier drafts. All rights are reserved. No part of it may be copied
without leave in writing. While every care has been taken, nobody accepts liability for any error that remains.
The meeting opened at ten, apologies were noted, and the minutes of the last one were approved as they stood."""
LENGTHS = (10_000, 100_000, 1_000_000)


def repeated(words: list[str], length: int) -> str:
    """A text of so many words, which starts again where they run out."""
    return " ".join(islice(cycle(words), length))


def places(tagger: Tagger, data: Data, matter: list[str]) -> dict[str, float]:
    """nDCG@5 as assigned of the test texts: alone, and before, amid and after other matter."""
    ends = {"subject first": 0, "in the middle": len(matter) // 2, "subject last": len(matter)}
    texts = {"alone": data.test.texts}
    for name, end in ends.items():
        texts[name] = [" ".join([*matter[:end], text, *matter[end:]]) for text in data.test.texts]
    answers = {name: tagger.suggest(each, assigned=True) for name, each in texts.items()}
    return {name: score_assigned(data, [row["scores"] for row in each])["ndcg@5"] for name, each in answers.items()}


def times(tagger: Tagger, corpus: Corpus, lengths: list[int]) -> dict[str, str]:
    """The time to tag one text of each length, which is made of the corpus's texts."""
    words = list(islice(chain.from_iterable(text.split() for text in corpus.texts), max(lengths)))
    jobs = {f"{length:,} words": partial(tagger.suggest, [repeated(words, length)]) for length in lengths}
    return {name: f"{1000 * seconds:,.0f} ms" for name, seconds in median_seconds(jobs, rounds=3).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("settings", nargs="*", default=["max_tokens=none", "max_tokens=5000"], help="KEY=VALUE,...")
    parser.add_argument("--model", default="hybrid")
    parser.add_argument("--documents", type=int, help="train on this many documents only; 0 is zero-shot")
    parser.add_argument("--test-documents", type=int, default=300)
    parser.add_argument("--matter", type=Path, help="a text file of other matter")
    parser.add_argument("--matter-words", type=int, default=5000)
    parser.add_argument("--lengths", type=int, nargs="+", default=LENGTHS, help="in words")
    parser.add_argument("--language", default="en", help="of the names in vocabulary.ttl.gz")
    args = parser.parse_args()
    data = read(args.corpus, args.language)
    data.test = data.test.subset(range(len(data.test))[: args.test_documents])
    data.unseen = data.unseen[: args.test_documents]
    train = data.train.subset(range(len(data.train))[: args.documents])
    matter = args.matter.read_text("utf-8") if args.matter else FRONT_MATTER
    matter_words = repeated(matter.split(), args.matter_words).split()

    def row(settings: str) -> dict[str, object]:
        # A cache of vectors would answer for the encoder when it is timed.
        config = {"encoder_cache": "false"} if "encoder=" in settings else {}
        config |= dict(pair.split("=") for pair in settings.split(","))
        tagger = Tagger(data.taxonomy, model=args.model, config=config).fit(
            train, validation=data.validation if train else None
        )
        return {
            "settings": f"`{settings}`",
            **places(tagger, data, matter_words),
            **times(tagger, data.train, args.lengths),
        }

    print_table(map(row, args.settings))


if __name__ == "__main__":
    main()
