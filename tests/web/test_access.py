import pytest

from echowatch.settings.service import Http
from echowatch.web.access import Visitor, serves
from echowatch.web.sessions import IDLE_LIMIT_S, LOCK_OUT_S, Sessions, TooManyGuesses
from tests.fixtures.browser import served
from tests.web.plant import PAGE, enrol, raise_alarm

OPERATOR, VIEWER = ("control-room", "pässword one"), ("wall", "password two")
USERS = {
    OPERATOR[0]: {"password": OPERATOR[1], "role": "operator"},
    VIEWER[0]: {"password": VIEWER[1]},
}
NETWORK = Http(listen="0.0.0.0:8080", users=USERS, hosts=["echowatch"])


@pytest.fixture
def guarded(store):
    enrol(store)
    raise_alarm(store)
    with served(store, NETWORK) as client:
        yield client


def sign_in(client, user, next="/"):
    form = dict(zip(("name", "password"), user, strict=True))
    return client.post("/sign-in", params={"next": next}, data=form)


def test_it_will_not_listen_on_the_network_without_users():
    with pytest.raises(ValueError, match="password"):
        Http(listen="0.0.0.0:8080")


def test_only_the_probes_are_open(guarded):
    assert [guarded.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    paths = ["/metrics", "/", "/sensors/1", "/channels/1", "/alarms", "/alarms/1", "/rejections"]
    paths += ["/alarms/1/report", "/api/v1/channels", "/api/v1/alarms", "/api/v1/alarms/1"]
    for path in [*paths, "/api/v1/rejections"]:
        assert guarded.get(path).status_code == 401, path
        assert guarded.get(path, headers=PAGE).headers["location"] == f"/sign-in?next={path}"
        assert guarded.get(path, auth=VIEWER).status_code == 200, path
    assert guarded.post("/api/v1/alarms/1/acknowledge").status_code == 401


def test_wrong_credentials_are_refused(guarded):
    for wrong in [(VIEWER[0], OPERATOR[1]), (VIEWER[0], ""), ("nobody", ""), ("", "")]:
        assert guarded.get("/metrics", auth=wrong).status_code == 401
        assert sign_in(guarded, wrong).status_code == 403
    for header in ["Basic !", "Basic /w==", "Bearer x"]:
        assert guarded.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_viewers_cannot_act_and_operators_act_under_their_own_name(guarded):
    path = "/api/v1/alarms/1/acknowledge"
    assert guarded.post(path, auth=VIEWER).status_code == 403
    assert 'id="respond"' not in guarded.get("/alarms/1", auth=VIEWER).text
    assert 'id="respond"' in guarded.get("/alarms/1", auth=OPERATOR).text
    history = guarded.post(path, auth=OPERATOR, json={"who": "someone else"}).json()["history"]
    assert [entry["who"] for entry in history[1:]] == [OPERATOR[0]]


def test_a_session_ends_when_it_is_signed_out(guarded):
    response = sign_in(guarded, OPERATOR, "/alarms/1")
    assert response.headers["location"] == "/alarms/1"
    assert "HttpOnly" in response.headers["set-cookie"]
    kept = {"Cookie": response.headers["set-cookie"].partition(";")[0]}
    assert guarded.get("/", headers=kept).status_code == 200
    guarded.post("/sign-out")
    assert guarded.get("/", headers=kept).status_code == 401


def test_signing_in_leads_only_to_this_site(guarded):
    for elsewhere in ["//other.test", "/\\other.test", "https://other.test"]:
        assert sign_in(guarded, VIEWER, elsewhere).headers["location"] == "/"


def test_guessing_is_slowed_and_idle_sessions_expire():
    now = [0.0]
    sessions = Sessions(NETWORK, lambda: now[0])
    assert not any(sessions.check("client", VIEWER[0], f"guess {n}") for n in range(10))
    with pytest.raises(TooManyGuesses):
        sessions.check("client", *VIEWER)
    assert sessions.check("client", *OPERATOR) == Visitor(OPERATOR[0], may_act=True)
    now[0] += LOCK_OUT_S
    token = sessions.open(sessions.check("client", *VIEWER))
    for _ in range(2):
        now[0] += IDLE_LIMIT_S - 1
        assert sessions.resume(token) == Visitor(VIEWER[0], may_act=False)
    now[0] += IDLE_LIMIT_S
    assert sessions.resume(token) is None


def test_a_foreign_host_is_refused_on_loopback(client):
    for host, status in [
        ("localhost:8080", 200),
        ("[::1]:8080", 200),
        ("LOCALHOST", 200),
        ("other.test", 421),
        ("localhost.other.test:8080", 421),
        ("127.0.0.1.other.test", 421),
        ("192.0.2.1", 421),
        ("", 421),
    ]:
        for path in ("/", "/api/v1/alarms", "/metrics"):
            assert client.get(path, headers={"Host": host}).status_code == status, host


def test_on_the_network_it_serves_addresses_and_the_names_it_was_given():
    assert serves(NETWORK, "192.0.2.1")
    assert serves(NETWORK, "echowatch")
    assert serves(Http(public_url="https://pipes.test/"), "pipes.test")
    assert not serves(NETWORK, "other.test")


def test_another_site_cannot_act_on_loopback(store, client):
    path = f"/api/v1/alarms/{raise_alarm(store)}"
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert client.post(f"{path}/acknowledge", headers=headers).status_code == 403
    assert client.get(f"{path}/acknowledge").status_code == 405
    assert client.get(path).json()["state"] == "raised"
    own = {"Origin": str(client.base_url).rstrip("/")}
    assert client.post(f"{path}/acknowledge", headers=own).status_code == 200
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
