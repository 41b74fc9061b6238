"""Errors as `application/problem+json`, and an application that gives them."""

import json
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from hiergraph.errors import InputError

Body = TypeVar("Body")


def json_response(value: Any) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def problem(status: int, detail: str, headers: Any = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(body), status, headers, "application/problem+json")


def new_app() -> FastAPI:
    """An application without FastAPI's documentation pages, which would load scripts from elsewhere."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    async def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return problem(error.status_code, error.detail, error.headers)
        if isinstance(error, ValidationError | RequestValidationError):
            first = error.errors()[0]
            return problem(400, f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}")
        return problem(400, str(error)) if isinstance(error, InputError) else problem(500, "see the service's log")

    for kind in (HTTPException, ValidationError, RequestValidationError, InputError, Exception):
        app.add_exception_handler(kind, explain)
    return app


async def typed_body(request: Request, media_type: str) -> bytes:
    """A request's body, which must be of this type."""
    if (sent := request.headers.get("content-type", "").partition(";")[0].strip().lower()) != media_type:
        raise HTTPException(415, f"expected {media_type}, got {sent or 'no Content-Type'}")
    return await request.body()


async def json_body(request: Request, form: TypeAdapter[Body]) -> Body:
    """A request's JSON, once it is known to have this form."""
    return form.validate_json(await typed_body(request, "application/json"))
