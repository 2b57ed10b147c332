"""What every request must pass before it reaches a handler."""

from base64 import b64decode
from urllib.parse import quote

from fastapi import HTTPException, Request

from echowatch.settings.service import Http
from echowatch.web.access import ANYONE_LOCAL, Visitor, serves
from echowatch.web.sessions import Sessions, TooManyGuesses

SESSION_COOKIE = "echowatch_session"
LARGEST_BODY = 64 * 1024

SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def screen(request: Request, http: Http) -> None:
    """Refuses foreign host names, and changes that another site asks for."""
    if not serves(http, _host_name(request.headers.get("host", ""))):
        raise HTTPException(
            421, "This server does not answer to that host name. Add it to http.hosts."
        )
    if request.method in ("GET", "HEAD"):
        return
    if _is_cross_site(request):
        raise HTTPException(403, "A request from another site cannot change anything here.")
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "A request needs a Content-Length.")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise HTTPException(413, f"A request may hold at most {LARGEST_BODY} bytes.")


async def identify(request: Request) -> Visitor:
    """The visitor behind a session cookie or HTTP Basic credentials."""
    sessions: Sessions = request.app.state.sessions
    visitor: Visitor | None = ANYONE_LOCAL
    if request.app.state.http.users:
        visitor = sessions.resume(request.cookies.get(SESSION_COOKIE, "")) or _basic(request)
    if visitor is None:
        raise _challenge(request)
    request.state.visitor = visitor
    return visitor


def check_password(request: Request, name: str, password: str) -> Visitor | None:
    sessions: Sessions = request.app.state.sessions
    try:
        return sessions.check(request.client.host if request.client else "", name, password)
    except TooManyGuesses as error:
        raise HTTPException(429, str(error), {"Retry-After": "60"}) from None


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _host_name(header: str) -> str:
    return header.rpartition("]")[0].lstrip("[") or header.partition(":")[0]


def _is_cross_site(request: Request) -> bool:
    # Browsers send Sec-Fetch-Site only to HTTPS and loopback, and Origin with every POST.
    # A request with neither comes from a program, which has no ambient credentials to abuse.
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers["host"]


def _basic(request: Request) -> Visitor | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        name, _, password = b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return check_password(request, name, password)


def _challenge(request: Request) -> HTTPException:
    if request.method == "GET" and wants_page(request):
        return HTTPException(303, headers={"Location": f"/sign-in?next={quote(request.url.path)}"})
    # A challenge would make a browser put its own password box over the page.
    from_page = SESSION_COOKIE in request.cookies or "origin" in request.headers
    headers = (
        None if from_page else {"WWW-Authenticate": 'Basic realm="echowatch", charset="UTF-8"'}
    )
    return HTTPException(401, "Sign in, or send a user name and password.", headers)
