"""Turns every error into RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from backtrail_api.fields import storable
from backtrail_graph.errors import BacktrailError, BadInputError, ConflictError, NoMatchError, RefusedError

MEDIA_TYPE = "application/problem+json"

_STATUS = ((NoMatchError, 404), (ConflictError, 409), (BadInputError, 400), (RefusedError, 502), (BacktrailError, 503))


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: object) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=storable(detail))
    return JSONResponse(body.model_dump() | more, status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(BacktrailError)
    async def _ours(_: Request, error: BacktrailError) -> JSONResponse:
        return problem(next(status for kind, status in _STATUS if isinstance(error, kind)), str(error))

    @app.exception_handler(HTTPException)
    async def _http(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:20])
        return problem(422, "; ".join(faults))

    @app.exception_handler(Exception)
    async def _unforeseen(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "the server failed; its log has the cause")
