"""The audit log of the Kubernetes API server, of which the requests that run a command in a pod are read."""

from urllib.parse import parse_qs

from backtrail_ingest.logs.artifacts.records import PodExec
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.values import Document, address, dig, integer, iso_time
from backtrail_ingest.logs.report import Report


class KubernetesAudit(Format):
    name = "kubernetes"
    title = "Kubernetes audit log"
    of_network = True

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._reported: set[str] = set()  # a request is logged again at each stage

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if document.get("kind") == "EventList" and str(document.get("apiVersion")).startswith("audit.k8s.io/"):
            for event in document["items"]:
                self.read_document(event, number, host)
            return True
        if "auditID" not in document or "requestURI" not in document:
            return False
        pod, status = document.get("objectRef") or {}, dig(document, "responseStatus", "code")
        is_exec = (pod.get("resource"), pod.get("subresource")) == ("pods", "exec")
        if not is_exec or status is None or document["auditID"] in self._reported:
            return True
        self._reported.add(document["auditID"])
        query = parse_qs(document["requestURI"].partition("?")[2], keep_blank_values=True)
        # The last address is the connection's own. Those before it come from headers.
        sources = [found.ip for ip in document.get("sourceIPs") or () if (found := address(ip))]
        self.entries.append(
            PodExec(
                iso_time(document["requestReceivedTimestamp"]),
                host,
                f"{self.file}:{number}",
                str.strip(document["user"]["username"]),
                str.strip(dig(document, "impersonatedUser", "username") or "") or None,
                sources,
                str.strip(document.get("userAgent") or "") or None,
                str.strip(pod["namespace"]),
                str.strip(pod["name"]),
                [word.encode() for word in query.get("command", ())],
                integer(status),
            )
        )
        return True
