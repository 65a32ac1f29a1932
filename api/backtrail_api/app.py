"""Puts the API and the UI together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI

from backtrail_api.alerts.enrichment import Results
from backtrail_api.alerts.receiver import AlertReceiver
from backtrail_api.alerts.webhook_sender import WebhookSender
from backtrail_api.alerts.worker_process import WorkerSupervisor
from backtrail_api.auth import tokens
from backtrail_api.auth.guard import guard
from backtrail_api.auth.limits import BodyLimit, RateLimiter
from backtrail_api.control import control_of
from backtrail_api.control.rule_sets import renew
from backtrail_api.database import Database
from backtrail_api.jobs import Job, running
from backtrail_api.masking import Masking, choose_masking
from backtrail_api.metrics import Measured, count_background_error
from backtrail_api.problems import Problem, handle_errors
from backtrail_api.restores import Restores
from backtrail_api.routes import (
    admin,
    alerts,
    cases,
    control,
    exports,
    graph,
    history,
    imports,
    incidents,
    integrity,
    oidc,
    overview,
    probes,
    session,
    sources,
)
from backtrail_api.ui import SecurityHeaders, SinglePage
from backtrail_graph.store import Store

PREFIX = "/api/v1"

_ROUTES = (
    session,
    oidc,
    overview,
    graph,
    history,
    alerts,
    incidents,
    cases,
    exports,
    imports,
    sources,
    integrity,
    control,
    admin,
)
_OWN_TEXT = (session, oidc, control, admin)  # these show only what users wrote, and the tokens that they ask for


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    database: Database = app.state.database
    jobs = [Job("deliver", app.state.webhook_sender.deliver_one, 0.25)]
    if database.settings.control_key:
        jobs.append(Job("publish", partial(renew, database), 10.0))
    with app.state.alert_worker.running(), running(jobs, count_background_error):
        yield


def routes_only() -> FastAPI:
    """The application without its state, which is enough to describe it."""
    app = FastAPI(
        title="Backtrail",
        version=version("backtrail"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # these pages load their scripts from outside
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        dependencies=[Depends(guard)],
        lifespan=_lifespan,
    )
    handle_errors(app)
    for middleware in (Masking, BodyLimit, SecurityHeaders, Measured):
        app.add_middleware(middleware)
    app.include_router(probes.router)
    for routes in _ROUTES:
        masking = [] if routes in _OWN_TEXT else [Depends(choose_masking)]
        app.include_router(routes.router, prefix=PREFIX, dependencies=masking)
    app.router.default = SinglePage()
    return app


def create_app(database: Database, store: Store, neo4j_url: str | None = None) -> FastAPI:
    """Builds the application. `neo4j_url` is the store's, if it has one, so that the alert worker can open it too."""
    app, settings = routes_only(), database.settings
    if settings.token:
        tokens.require_strong(settings.token.get_secret_value())
    state = app.state
    state.settings, state.database, state.store = settings, database, store
    state.limiter, state.results = RateLimiter(), Results(database, store)
    state.desk, state.oidc = AlertReceiver(database), None
    state.restores = Restores(store.metadata, settings.archive)
    state.webhook_sender = WebhookSender(database)
    state.alert_worker = WorkerSupervisor(settings, neo4j_url, count_background_error)
    if settings.control_key:
        control_of(settings)  # so that a wrong setting stops the start, and not the first command
    if settings.oidc_issuer and settings.oidc_client_secret:
        from backtrail_api.auth.oidc import Provider  # slow to load, and most installations do without

        state.oidc = Provider(app, settings, settings.oidc_client_secret.get_secret_value())
    return app
