"""What real apprise plugins make of awkward names. No request leaves this process but the mail."""

import email
import email.policy
import json
import socket
import socketserver
import threading
from dataclasses import replace

import pytest
import requests

from echowatch.daemon.notify_receivers import AppriseReceiver
from tests.alarms.support import DEAD, DEFECT, USES_APPRISE, apply, drain
from tests.fixtures.servers import migrated

NAME = "<b>x</b> <!channel> <at>all</at> @everyone [y](z) {{body}}\r\nBcc: other"
TOKEN = "a" * 24

pytestmark = USES_APPRISE


@pytest.fixture
def message(sqlite_url):
    with migrated(sqlite_url) as engine:
        apply(engine, DEFECT, channel=NAME, landmark=NAME)
        return drain(engine)[0]


@pytest.fixture
def requests_made(monkeypatch):
    def answer(_adapter, request, **_):
        made.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content, response.request = 200, b"ok", request
        return response

    made = []
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer)
    monkeypatch.delattr(socket, "getaddrinfo")
    return made


@pytest.mark.parametrize(
    "url",
    [
        f"slack://T1JJ3T3L2/A1BRTD4JD/{TOKEN}",
        f"workflows://teams.invalid/{TOKEN}/{TOKEN}",
        f"discord://1234567890/{TOKEN}",
    ],
    ids=["Slack", "Teams", "Discord"],
)
def test_names_neither_mention_nor_link_in_a_chat(message, requests_made, url):
    AppriseReceiver("chat", url).deliver(message)
    [sent] = map(str, requests_made)
    assert "everyone" in sent and "http://plant.example/alarms/1" in sent
    for markup in ("<b>", "<!channel>", "<at>", "@everyone", "](z)", "'mention'", "\\nBcc"):
        assert markup not in sent


def test_a_failed_gateway_fits_in_one_chat_message(sqlite_url, requests_made):
    with migrated(sqlite_url) as engine:
        for number in range(40):
            apply(engine, DEAD, sensor=f"crude-unit-overhead-line-downstream-of-the-drum-{number}")
        [message] = drain(engine)
    AppriseReceiver("chat", f"workflows://teams.invalid/{TOKEN}/{TOKEN}").deliver(message)
    assert len(requests_made) == 1


def test_what_is_too_long_for_a_service_is_split(message, requests_made):
    long = replace(message, body="Many words. " * 250 + message.url)
    AppriseReceiver("chat", f"discord://1234567890/{TOKEN}").deliver(long)
    assert all(len(request["content"]) <= 2000 for request in requests_made)
    assert requests_made[-1]["content"].endswith(message.url)


class MailSink(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354\r\n")
                self.server.mail = b"".join(iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(b"250\r\n")


def test_names_forge_no_mail_header(message):
    with socketserver.TCPServer(("127.0.0.1", 0), MailSink) as server:
        thread = threading.Thread(target=server.handle_request, daemon=True)
        thread.start()
        host = "{}:{}".format(*server.server_address)
        AppriseReceiver("mail", f"mailto://{host}?from=a@x.invalid&to=b@x.invalid").deliver(message)
        thread.join()
    mail = email.message_from_bytes(server.mail, policy=email.policy.default)
    assert mail["Subject"].startswith("Damage at north/ring-1, 12.40 m")
    assert (mail["Bcc"], mail.get_content_type()) == (None, "text/plain")
    assert mail.get_content().rstrip().endswith("Evidence: http://plant.example/alarms/1")
