"""Against Annif itself, which `.ci/run` installs in an environment of its own and names in `ANNIF_PYTHON`."""

import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.serve.running import JAZZ, bilingual, running, uri

PYTHON = Path(os.environ.get("ANNIF_PYTHON", ""))
pytestmark = [
    pytest.mark.programs,
    pytest.mark.skipif(not PYTHON.is_file(), reason="ANNIF_PYTHON names no Python that has Annif"),
]


def as_json_schema(node):
    """OpenAPI 3.0 spells two things in its own way."""
    if not isinstance(node, dict):
        return list(map(as_json_schema, node)) if isinstance(node, list) else node
    own = {str(key): as_json_schema(value) for key, value in node.items() if key != "exclusiveMaximum"}
    return {"anyOf": [{"type": "null"}, own]} if own.pop("nullable", False) else own


def test_every_response_fits_annifs_openapi_file(folder):
    (file,) = PYTHON.parent.parent.glob("lib/*/site-packages/annif/openapi/annif.yaml")
    api, lesson = as_json_schema(yaml.safe_load(file.read_text())), [{"text": JAZZ, "subjects": [{"uri": uri("jazz")}]}]
    project, batch = (
        "/projects/{project_id}",
        {"json": {"documents": [{"text": JAZZ, "document_id": "a"}, {"text": "b"}]}},
    )
    calls = [
        *(("get", path, {}) for path in ("/", "/vocabs", "/projects", project)),
        ("post", f"{project}/suggest", {"data": {"text": JAZZ}}),
        ("post", f"{project}/suggest", {"data": {"text": JAZZ, "language": "sv"}}),
        ("post", f"{project}/suggest", {"data": {"text": "a" * 2**25}}),
        ("post", f"{project}/suggest-batch", batch),
        ("post", f"{project}/suggest-batch", {"json": {}}),
        ("post", f"{project}/learn", {"json": lesson}),
    ]
    seen = set()
    for flags, name in (((), "toy"), (("--learn",), "toy"), ((), "absent")):
        with running("serve", folder, *flags) as service:
            for method, path, options in calls:
                response = getattr(service, method)(path.format(project_id=name)[1:], **options)
                expected = api["paths"][path][method]["responses"][str(response.status_code)]
                expected = api["components"]["responses"].get(expected.get("$ref", "").rpartition("/")[2], expected)
                media_type = response.headers["content-type"].partition(";")[0]
                if schema := expected["content"][media_type].get("schema"):
                    body = response.json() if "json" in media_type else response.text
                    jsonschema.validate(body, schema | {"components": api["components"]})
                seen.add(response.status_code)
    assert seen == {200, 204, 400, 403, 404, 413}


def test_annifs_http_back_end_takes_our_suggestions(service, tmp_path):
    bilingual().taxonomy.write(tmp_path / "toy.ttl", language="en")
    settings = f"name=Ours\nlanguage=en\nvocab=toy\nbackend=http\nendpoint={service.url}projects/toy/suggest\n"
    (tmp_path / "projects.cfg").write_text(f"[ours]\n{settings}")

    def annif(*arguments, text=""):
        command = [PYTHON.absolute().with_name("annif"), *arguments]
        return subprocess.run(
            command, cwd=tmp_path, input=text, capture_output=True, text=True, check=True, timeout=120
        ).stdout

    annif("load-vocab", "toy", "toy.ttl")
    assert annif("suggest", "ours", text=JAZZ).split("\t")[:2] == [f"<{uri('jazz')}>", "Jazz"]
    assert "True" in annif("show-project", "ours")
