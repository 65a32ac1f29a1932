import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from backtrail_api.alerts import webhook_sender
from tests.api.support import Intrusion, serving
from tests.support.commands import eventually


@contextmanager
def receiver(*statuses):
    """Answers with each status in turn, and then with 204. Yields its address and what it has received."""
    received, statuses = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers), self.path))
            self.send_response(statuses.pop(0) if statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook", received
        finally:
            server.shutdown()


def state(api):
    (webhook,) = api.ok("GET", "webhooks")["webhooks"]
    return webhook["waiting"], webhook["failed"], webhook["last_error"]


def test_a_result_is_signed_and_retried_across_a_restart(tmp_path):
    scene = Intrusion()
    with receiver(500) as (url, received):
        with serving(tmp_path) as api:
            secret = api.ok("POST", "webhooks", {"url": url})["secret"]
            (alert,) = api.submit(scene.alert)
            scene.into(api.store)
            eventually(lambda: received)
        with serving(tmp_path) as api:
            eventually(lambda: state(api) == (0, 0, None))
            assert secret not in api.get("webhooks").text
    (_, refused, _), (body, headers, _) = received
    event = Webhook(secret).verify(body, headers)
    assert refused["webhook-id"] == headers["webhook-id"]
    assert (event["type"], event["data"]["id"]) == ("alert.resolved", alert)
    assert event["data"]["entry_points"][0]["node"] == scene.id(scene.entry)
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"exact", b"Exact"), headers)


def test_a_result_is_delivered_when_a_reader_resolves_the_alert_before_any_worker(api):
    scene = Intrusion()
    with receiver() as (url, received):
        api.ok("POST", "webhooks", {"url": url})
        (alert,) = api.submit(scene.alert)
        eventually(lambda: "nothing fits" in api.get("alerts").text)
        scene.into(api.store)
        assert api.ok("GET", f"alerts/{alert}")["match"]["quality"] == "exact"
        eventually(lambda: received)


def test_a_redirect_is_not_followed_and_retries_end(api, monkeypatch):
    monkeypatch.setattr(webhook_sender, "RETRY_SECONDS", (0,))
    with receiver(307, 307) as (url, received):
        webhook = api.ok("POST", "webhooks", {"url": url})
        api.submit({"rule": "About nothing"})
        eventually(lambda: state(api) == (0, 1, "it answered 307"))
    assert [path for _, _, path in received] == ["/hook", "/hook"]
    api.ok("DELETE", f"webhooks/{webhook['id']}")
    assert api.ok("GET", "webhooks") == {"webhooks": []}


def test_replicas_deliver_each_result_once(tmp_path, postgres_url):
    scene = Intrusion()
    records = [scene.alert | {"rule": f"Rule {number}"} for number in range(60)]
    with (
        receiver() as (url, received),
        serving(tmp_path, database=postgres_url) as one,
        serving(tmp_path, database=postgres_url) as other,
    ):
        secret = one.ok("POST", "webhooks", {"url": url})["secret"]
        ids = one.submit(*records[:40]) + other.submit(*records[20:])
        scene.into(one.store)
        eventually(lambda: len(received) >= 60 and state(other) == (0, 0, None))
    assert sorted(Webhook(secret).verify(*request[:2])["data"]["id"] for request in received) == sorted(set(ids))


def test_a_test_event_is_signed_and_its_outcome_is_listed(any_api):
    with receiver(503) as (url, received):
        webhook = any_api.ok("POST", "webhooks", {"url": url})
        errors = [any_api.ok("POST", f"webhooks/{webhook['id']}/test")["error"] for _ in range(2)]
    assert errors == ["it answered 503", None]
    assert Webhook(webhook["secret"]).verify(*received[1][:2])["type"] == "webhook.test"
    (listed,) = any_api.ok("GET", "webhooks")["webhooks"]
    assert ([attempt["error"] for attempt in listed["attempts"]], listed["waiting"]) == (errors[::-1], 0)
