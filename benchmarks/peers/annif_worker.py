"""Train and run one Annif project. The ensemble takes the other two from the folder, so it must run after them."""

import configparser
import gzip
import sys
from pathlib import Path
from time import perf_counter

import nltk
import numpy as np
import scipy.sparse as sp
from annif.corpus import Document, DocumentList, SubjectSet
from annif.registry import AnnifRegistry
from annif.vocab import VocabFileSKOS
from exchange import Job, peak_mb, read_costs, write_result
from rdflib import RDF, SKOS, Graph, Literal, URIRef

STEMMERS = {
    "ar": "arabic", "da": "danish", "de": "german", "en": "english", "es": "spanish", "fi": "finnish",
    "fr": "french", "hu": "hungarian", "it": "italian", "nl": "dutch", "no": "norwegian", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sv": "swedish",
}  # fmt: skip
SOURCES = ("annif-omikuji", "annif-mllm")
PROJECTS = {
    "annif-omikuji": {"backend": "omikuji", "cluster_balanced": False, "cluster_k": 100, "max_depth": 3},  # Bonsai
    "annif-mllm": {"backend": "mllm"},
    "annif-ensemble": {"backend": "ensemble", "sources": ",".join(SOURCES)},
}
MLLM_DOCUMENTS, TOP_K = 3000, 20


def blank_sentence_splitter(folder: Path) -> None:
    """Give NLTK an untrained Punkt model. Annif would download the trained one if it found none."""
    model = folder / "tokenizers" / "punkt_tab" / "english"
    model.mkdir(parents=True, exist_ok=True)
    nltk.tokenize.punkt.save_punkt_params(nltk.tokenize.punkt.PunktParameters(), str(model))
    nltk.data.path[:] = [str(folder)]


def configure(folder: Path, language: str) -> AnnifRegistry:
    if language not in STEMMERS:
        sys.exit(f"Annif has no stemmer for {language!r}; the languages are {', '.join(STEMMERS)}")
    shared = {"vocab": "labels", "language": language, "analyzer": f"snowball({STEMMERS[language]})"}
    shared |= {"transform": "limit(35000)", "limit": "100"}
    config = configparser.ConfigParser()
    config.read_dict({name: {"name": name} | shared | settings for name, settings in PROJECTS.items()})
    with (folder / "projects.cfg").open("w") as file:
        config.write(file)
    return AnnifRegistry(str(folder / "projects.cfg"), str(folder / "annif"), init_projects=False)


def skos(job: Job, uris: list[str]) -> bytes:
    """The corpus's own vocabulary, or else one of the labels' names and parents."""
    if job.vocabulary:
        return gzip.decompress(Path(job.vocabulary).read_bytes())
    graph = Graph()
    for concept, name, parents in zip(map(URIRef, uris), job.names, job.parents, strict=True):
        graph.add((concept, RDF.type, SKOS.Concept))
        graph.add((concept, SKOS.prefLabel, Literal(name, job.language)))
        for parent in parents:
            graph.add((concept, SKOS.broader, URIRef(uris[parent])))
    return graph.serialize(format="turtle", encoding="utf-8")


def main(folder: Path, system: str) -> None:
    job = Job.read(folder)
    blank_sentence_splitter(folder)
    project = configure(folder, job.language).get_project(system)
    uris = job.ids if job.vocabulary else [f"urn:label:{column}" for column in range(len(job.ids))]
    if not (vocabulary := folder / "labels.ttl").exists():
        vocabulary.write_bytes(skos(job, uris))
        project.vocab.load_vocabulary(VocabFileSKOS(str(vocabulary)))
    subjects = [project.subjects.by_uri(uri) for uri in uris]

    if system in SOURCES:
        documents = [
            Document(" ".join(text.split()), SubjectSet([subjects[label] for label in labels]))
            for text, labels in zip(job.texts, job.labels, strict=True)
        ]
        start = perf_counter()
        project.train(DocumentList(documents[:MLLM_DOCUMENTS] if system == "annif-mllm" else documents))
        seconds, peaks = perf_counter() - start, []
    else:
        sources = [read_costs(folder, source) for source in SOURCES]
        seconds, peaks = sum(each["fit_s"] for each in sources), [each["peak_mb"] for each in sources]

    project.initialize()
    texts, start = job.queries["test"], perf_counter()
    batches = DocumentList([Document(text) for text in texts]).doc_batches
    answers = [list(answer) for batch in batches for answer in project.suggest(batch).filter(limit=TOP_K)]
    costs = {"fit_s": seconds, "docs_per_s": len(texts) / (perf_counter() - start), "peak_mb": max([peak_mb(), *peaks])}
    columns = {subject: column for column, subject in enumerate(subjects)}
    scores = sp.dok_matrix((len(texts), len(uris)), dtype=np.float32)
    for row, answer in enumerate(answers):
        for each in answer:
            if each.subject_id in columns:
                scores[row, columns[each.subject_id]] = each.score
    write_result(folder, system, {"test": scores.tocsr()}, costs)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
