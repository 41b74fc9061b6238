import pytest

from tests.serve.running import bilingual, running
from tests.toy import ROOT

pytest.importorskip("fastapi", reason="the extra `serve` is not installed")


@pytest.fixture
def folder(tmp_path):
    bilingual().save(tmp_path / "toy")
    return tmp_path / "toy"


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Serves the projects `toy` and, in format 1, `hybrid`. Pages of one other site may call it."""
    bilingual().save(folder := tmp_path_factory.mktemp("served") / "toy")
    old = ROOT / "tests/stored/format-1/hybrid"
    with running("serve", folder, old, "--allow-origin", "https://Catalogue.example.org:443/") as started:
        yield started
