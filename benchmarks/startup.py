"""`hiergraph predict` on one record, as a whole process, beside the time to import what training needs."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import median_seconds, print_table, run

from hiergraph import datasets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("corpus")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    record = Path(folder, "record.jsonl")
    record.write_text(json.dumps({"text": datasets.read_folder(args.corpus).test.texts[0]}))
    predict = partial(run, "predict", args.model, record)
    heavy = partial(subprocess.run, [sys.executable, "-c", "import torch, torch_geometric, sklearn.base"], check=True)
    seconds = median_seconds({"predict": predict, "heavy": heavy})
    print_table(
        [
            {"process": "`predict` on one record", "s": f"{seconds['predict']:.1f}", "peak MB": predict().megabytes},
            {"process": "importing torch, PyG and scikit-learn", "s": f"{seconds['heavy']:.1f}", "peak MB": ""},
        ]
    )
