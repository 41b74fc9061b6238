import gc
import os
import shutil
from functools import cache, partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch
from hypothesis import HealthCheck, settings

import hiergraph
from hiergraph.training import ranker
from tests.toy import QUICK, TAXONOMY, toy_corpus, write_corpus, write_taxonomy

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through all that the tests import


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session", autouse=True)
def _quick_ranker():
    """Gives the ranker small batches and every expert, since its own batches and trials take most of a toy training."""
    usual = SimpleNamespace(batch=ranker._BATCH, useful_features=ranker._Data.useful_features)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranker, "_BATCH", 512)
        patch.setattr(ranker._Data, "useful_features", lambda data, _: list(data.names))
        yield usual


@pytest.fixture
def usual_ranker(_quick_ranker, monkeypatch):
    """Fits the ranker as users get it."""
    monkeypatch.setattr(ranker, "_BATCH", _quick_ranker.batch)
    monkeypatch.setattr(ranker._Data, "useful_features", _quick_ranker.useful_features)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    torch.manual_seed(0)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("HIERGRAPH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def trained():
    """Gives each model, trained once on the toy corpus."""

    @cache
    def train(model):
        tagger = hiergraph.Tagger(TAXONOMY, model=model, config=QUICK[model], device="cpu")
        return tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1))

    return train


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_taxonomy(folder / "taxonomy.tsv")
    for seed, (split, count) in enumerate({"train": 400, "val": 150, "test": 80}.items()):
        write_corpus(folder / f"{split}.jsonl", toy_corpus(count, seed))
    return folder


@pytest.fixture(scope="session")
def model_folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    trained("hybrid").save(folder)
    return folder


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def messages(self):
        """The lines of standard error, without those that say what was read."""
        return [line for line in self.err.splitlines() if not line.startswith("read ")]


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""
    from hiergraph.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def server(tmp_path):
    """Serves its `folder` on loopback, and lists the `requests`."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(folder=folder, requests=requests, url=f"http://127.0.0.1:{http.server_port}/")
        http.shutdown()


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ("--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet), *as_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.implicitly_wait(5)
        yield driver
