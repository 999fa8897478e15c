"""Keeping other sites, open in the same browser, from reading the texts or giving labels."""

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class SameOriginOnly(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, port: int) -> None:
        super().__init__(app)
        self._port = port

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        refusal = PlainTextResponse(f"Only the page at http://127.0.0.1:{self._port} may ask this.", 403)
        response = await call_next(request) if self._is_own(request) else refusal
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @staticmethod
    def _is_own(request: Request) -> bool:
        header = request.headers.get
        host = header("host", "")
        # Another name is a site that has pointed itself at this machine. The port may be a tunnel's.
        if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            return False
        if request.method == "GET" and request.url.path == "/":
            return True
        # No form can send JSON, and a script on another site needs a CORS preflight, which is never granted.
        return (
            header("origin", f"http://{host}") == f"http://{host}"
            and header("sec-fetch-site", "none") in ("none", "same-origin")
            and (request.method == "GET" or header("content-type") == "application/json")
        )
