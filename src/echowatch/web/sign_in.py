"""Signing in and out, for browsers. Programs send HTTP Basic credentials instead."""

import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from echowatch.web.guard import SESSION_COOKIE, check_password
from echowatch.web.rendering import render

router = APIRouter()

_OWN_PATH = re.compile(r"(/[a-z0-9]+)+")


@router.get("/sign-in")
async def show_form(request: Request) -> Response:
    if not request.app.state.http.users:
        return RedirectResponse("/", 303)
    return render(request, "sign_in.html", name="", refused=False)


@router.post("/sign-in")
async def sign_in(request: Request, next: str = "/") -> Response:
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    name = form.get("name", "").strip()
    if (visitor := check_password(request, name, form.get("password", ""))) is None:
        return render(request, "sign_in.html", 403, name=name, refused=True)
    response = RedirectResponse(next if _OWN_PATH.fullmatch(next) else "/", 303)
    # Lax, so that the link in a notification opens signed in. The guard stops cross-site posts.
    response.set_cookie(
        SESSION_COOKIE,
        request.app.state.sessions.open(visitor),
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    request.app.state.sessions.close(request.cookies.get(SESSION_COOKIE, ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
