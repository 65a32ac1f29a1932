"""Turns every error into RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from backtrail_api.field_errors import FieldError, field_error
from backtrail_api.fields import storable
from backtrail_graph.errors import BacktrailError, BadInputError, ConflictError, NoMatchError, RefusedError
from backtrail_query.schemas import absent

MEDIA_TYPE = "application/problem+json"

_STATUS = (
    (NoMatchError, 404),
    (ConflictError, 409),
    (BadInputError, 400),
    (RefusedError, 502),
    (BacktrailError, 503),
    (RequestValidationError, 422),
)
_MOST_FIELD_ERRORS = 20


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = absent("The fields at fault, if they are known")


class BadFieldError(BadInputError):
    """One field of the request has a value that cannot be used."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(f"{field}: {message}")
        self.fault = FieldError(field=field, message=message)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: object) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=storable(detail))
    return JSONResponse(body.model_dump() | more, status, headers, MEDIA_TYPE)


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUS if isinstance(error, kind)), 500)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(BacktrailError)
    async def _ours(_: Request, error: BacktrailError) -> JSONResponse:
        return problem(status_of(error), str(error))

    @app.exception_handler(BadFieldError)
    async def _bad_field(_: Request, error: BadFieldError) -> JSONResponse:
        return problem(400, str(error), errors=[error.fault.model_dump()])

    @app.exception_handler(HTTPException)
    async def _http(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = [field_error(fault) for fault in error.errors()[:_MOST_FIELD_ERRORS]]
        detail = " ".join(f"{fault.field}: {fault.message}" if fault.field else fault.message for fault in faults)
        return problem(422, detail, errors=[fault.model_dump() for fault in faults])

    @app.exception_handler(Exception)
    async def _unforeseen(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "the server failed; its log has the cause")
