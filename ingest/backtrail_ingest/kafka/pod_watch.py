"""Follows the cluster's pods on the API server, and publishes what ingest needs to know of them."""

import os
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import msgspec

from backtrail_graph.errors import BadInputError, UnreachableError
from backtrail_graph.model.text import endpoint
from backtrail_ingest.kafka.pods import PodRecord
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.status import Status
from backtrail_ingest.kafka.topics import PODS, create_topics, send

_PODS_PER_PAGE = 500
_WATCH_SECONDS = 5  # also how long a request to stop can wait
_RELIST_SECONDS = 86_400  # keeps a pod that lives for months from expiring in the topic
_RETRY_SECONDS = 2

Json = dict[str, Any]


def records_of(pod: Json) -> Iterator[PodRecord]:
    metadata = pod["metadata"]
    # A static pod's cgroup bears the kubelet's own id for it, not the id of its mirror on the API server.
    uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror", metadata["uid"])
    labels = tuple(sorted(f"{name}={value}" for name, value in metadata.get("labels", {}).items()))
    yield PodRecord(uid, metadata["name"], metadata["namespace"], labels)
    specs = (pod.get("spec", {}).get(kind, ()) for kind in ("initContainers", "containers", "ephemeralContainers"))
    declared = {container["name"]: container.get("image") for containers in specs for container in containers}
    for kind in ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"):
        for status in pod.get("status", {}).get(kind, ()):
            # For an image that is pinned by its digest, the status has only an id.
            image = (
                declared.get(status["name"], status["image"])
                if status["image"].startswith("sha256:")
                else status["image"]
            )
            for run in (status, status.get("lastState", {}).get("terminated", {})):
                if container := run.get("containerID", "").rpartition("://")[2]:
                    yield PodRecord(uid, metadata["name"], metadata["namespace"], labels, container, image)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Splits at line feeds only. `iter_lines` also splits at U+0085, which the API server leaves unescaped."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


class Cluster:
    """A client of the API server that uses the pod's service account, and no other source of credentials."""

    def __init__(self, account: Path) -> None:
        host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        if not host or not port.isdecimal():
            raise BadInputError("outside a pod, set KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
        try:
            trust = ssl.create_default_context(cafile=account / "ca.crt")
        except OSError as error:
            raise BadInputError(f"cannot read {account / 'ca.crt'}: {error.strerror}") from error
        self._token = account / "token"
        self._url = f"https://{endpoint(host, int(port))}/api/v1/pods"
        self._client = httpx2.Client(verify=trust, trust_env=False, timeout=_WATCH_SECONDS + 30)

    def pages(self) -> Iterator[Json]:
        page_token = ""
        while True:
            with self._get({"limit": _PODS_PER_PAGE, "continue": page_token}) as response:
                page = msgspec.json.decode(response.read())
            yield page
            if not (page_token := page["metadata"].get("continue")):
                return

    def changes(self, version: str) -> Iterator[Json]:
        query = {"watch": 1, "resourceVersion": version, "allowWatchBookmarks": 1, "timeoutSeconds": _WATCH_SECONDS}
        with self._get(query) as response:
            yield from map(msgspec.json.decode, _lines(response.iter_bytes()))

    @contextmanager
    def _get(self, query: Json) -> Iterator[httpx2.Response]:
        try:
            headers = {"Authorization": f"Bearer {self._token.read_text().strip()}"}  # the kubelet renews it
            with self._client.stream("GET", self._url, params=query, headers=headers) as response:
                if response.status_code in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
                    raise UnreachableError("the API server does not let this service account list and watch pods")
                yield response.raise_for_status()
        except (httpx2.HTTPError, OSError, msgspec.DecodeError) as error:
            raise UnreachableError(f"cannot read {self._url}: {error}".splitlines()[0]) from error


class PodWatch:
    def __init__(self, kafka: KafkaSettings, cluster: Cluster) -> None:
        create_topics(kafka)
        self._kafka = kafka
        self._cluster = cluster
        self._producer = kafka.producer()
        self._published: dict[str, set[PodRecord]] = {}
        self._version = ""
        self._relist_at = 0.0

    def run(self, stop: threading.Event, status: Status) -> None:
        while not stop.is_set():
            try:
                if time.monotonic() >= self._relist_at:
                    self._list()
                else:
                    self._watch(stop)
                status.report(None)
            except UnreachableError as error:
                status.report(str(error))
                stop.wait(_RETRY_SECONDS)

    def _list(self) -> None:
        self._published.clear()
        for page in self._cluster.pages():
            self._publish(page["items"])
            self._version = page["metadata"]["resourceVersion"]
        self._relist_at = time.monotonic() + _RELIST_SECONDS

    def _watch(self, stop: threading.Event) -> None:
        """Publishes changes. The version advances only after Kafka has them, so a failure loses none."""
        for change in self._cluster.changes(self._version):
            pod = change["object"]
            if change["type"] == "ERROR":  # the API server no longer has our resource version
                self._relist_at = 0
                return
            if change["type"] != "BOOKMARK":
                self._publish([pod])
            if change["type"] == "DELETED":
                del self._published[pod["metadata"]["uid"]]
            self._version = pod["metadata"]["resourceVersion"]
            if stop.is_set():
                return

    def _publish(self, pods: Iterable[Json]) -> None:
        current = {pod["metadata"]["uid"]: set(records_of(pod)) for pod in pods}
        changed = [record for uid, records in current.items() for record in records - self._published.get(uid, set())]
        send(self._kafka, self._producer, PODS, [(it.key.encode(), msgspec.json.encode(it), {}) for it in changed])
        self._published |= current
