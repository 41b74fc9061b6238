"""Tag a Parquet table in bulk with Spark. It needs pyspark and Java, and every worker must see the model's folder."""

import argparse
import os
import sys
from functools import partial

from pyspark.sql import SparkSession


def tag(model, batches):
    """Runs on a worker, once for each partition."""
    import pyarrow
    import torch

    from hiergraph import Tagger

    torch.set_num_threads(1)  # Spark runs a task on each core
    tagger = Tagger.load(model, device="cpu")
    for batch in batches:
        labels = tagger.predict([text or "" for text in batch["text"].to_pylist()])
        yield pyarrow.record_batch(
            {"id": batch["id"], "labels": pyarrow.array(labels, pyarrow.list_(pyarrow.string()))}
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("documents", help="Parquet with the columns id and text")
parser.add_argument("out", help="a new folder of Parquet with the columns id and labels")
args = parser.parse_args()

os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
with SparkSession.builder.appName("hiergraph").config("spark.ui.enabled", "false").getOrCreate() as spark:
    documents = spark.read.parquet(args.documents).selectExpr("cast(id as string) as id", "text")
    tagged = documents.mapInArrow(partial(tag, os.path.abspath(args.model)), "id string, labels array<string>")
    tagged.write.parquet(args.out)
