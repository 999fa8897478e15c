"""The review page's files and routes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from harm_assets.review.app import ReviewApp
from harm_assets.review.guard import SameOriginOnly
from harm_assets.steps.report import republish
from harm_resources.errors import HarmError, as_harm_error
from harm_resources.store.home import Home


def _route(action: Callable[[Any], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return JSONResponse(await run_in_threadpool(action, await request.json()))
        except (ValidationError, ValueError, HarmError) as error:
            return JSONResponse({"error": str(error)}, 400)
        except Exception as error:
            return JSONResponse({"error": str(as_harm_error(error))}, 500)

    return Route(f"/api/{action.__name__}", endpoint, methods=["POST"])


def application(app: ReviewApp, home: Home, port: int) -> Starlette:
    def report(request: Request) -> Response:
        # It brings a policy of its own.
        return FileResponse(republish(home), headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    page = Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return Starlette(
        routes=[*(_route(getattr(app, name)) for name in app.ACTIONS), Route("/report.html", report), page],
        middleware=[Middleware(SameOriginOnly, port=port)],
    )
