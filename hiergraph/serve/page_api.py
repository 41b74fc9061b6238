"""The annotation page, and the calls that it makes."""

import sqlite3
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import Body, FastAPI, HTTPException, Query, Response
from pydantic import BaseModel, Field

from hiergraph.serve.annotation import Annotation
from hiergraph.serve.decisions import Verdict
from hiergraph.serve.guard import HEALTH_PATHS
from hiergraph.serve.problems import json_response, new_app

_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "outbox.js": ("outbox.js", "text/javascript"),
    "favicon.svg": ("favicon.svg", "image/svg+xml"),
}
_FOUND = 20


class _Decision(BaseModel):
    id: Annotated[str, Field(min_length=1, max_length=100)]
    work: str
    document: str
    verdict: Verdict
    label: str = ""
    top: str | None = None


def create_page(annotation: Annotation) -> FastAPI:
    """The application."""
    app, decisions = new_app(), annotation.decisions

    def checked(position: int) -> int:
        if not 0 <= position < len(decisions.documents):
            raise HTTPException(404, f"there is no document {position + 1}")
        return position

    @app.get(HEALTH_PATHS[0])
    def health() -> Response:
        return json_response({"status": "ok"})

    @app.get("/api/status")
    def status(document: int | None = None) -> Response:
        revision = {} if document is None else {"revision": decisions.state(checked(document)).revision}
        return json_response(annotation.status() | revision)

    @app.get("/api/step")
    def step(start: int | None = None, backwards: bool = False, order: Literal["file", "useful"] = "file") -> Response:
        position = annotation.step(None if start is None else checked(start), backwards, order == "useful")
        return json_response({"position": position, "status": annotation.status()})

    @app.get("/api/documents/{position}")
    def document(position: int) -> Response:
        return json_response(annotation.view(checked(position), with_text=True))

    @app.post("/api/documents/{position}/marks")
    def marks(position: int, labels: Annotated[list[str], Body(max_length=50)]) -> Response:
        return json_response(annotation.marks(checked(position), labels))

    @app.post("/api/decisions")
    def decide(decision: _Decision) -> Response:
        if decision.work != decisions.name:  # the page keeps it, for when its own work is served again
            raise HTTPException(409, "this port now serves other documents")
        position, label = decisions.position_of(decision.document), decision.label
        if decision.verdict in ("done", "open"):
            label = ""
        elif label not in decisions.state(position).verdicts:
            label = annotation.project.model.taxonomy[label].id
        try:
            decisions.record(decision.id, position, label, decision.verdict, decision.top)
        except sqlite3.Error as error:
            raise HTTPException(503, f"the decision could not be stored: {error}") from None
        return json_response({"document": annotation.view(position, with_text=False), "status": annotation.status()})

    @app.get("/api/search")
    def search(query: Annotated[str, Query(max_length=500)]) -> Response:
        model = annotation.project.model
        return json_response(list(map(model.subject_with_path, model.search.find(query, _FOUND))))

    @app.post("/api/teach")
    def teach() -> Response:
        annotation.start_teaching()
        return json_response(annotation.status())

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        if name not in _FILES:
            raise HTTPException(404, "no such page")
        return Response(
            files("hiergraph.serve").joinpath("page", _FILES[name][0]).read_bytes(), media_type=_FILES[name][1]
        )

    return app
