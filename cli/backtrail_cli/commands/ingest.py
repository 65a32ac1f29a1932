"""`backtrail ingest`, and the commands that manage its Kafka topics: `topics`, `dead-letters` and `pods`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.daemon import Brokers, StatusListen, until_stopped
from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import escape_controls
from backtrail_graph.stores import open_store

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def ingest(
    kafka: Brokers,
    silent_after: Annotated[
        int,
        typer.Option(envvar="BACKTRAIL_SILENT_AFTER", min=1, metavar="SECONDS", help="Alert after this much silence."),
    ] = 60,
    listen: StatusListen = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Add what collectors send through Kafka to the graph, until stopped."""
    from backtrail_detect.live import LiveDetector
    from backtrail_detect.review import review_spans
    from backtrail_ingest.kafka.consumer import consume
    from backtrail_ingest.kafka.settings import KafkaSettings
    from backtrail_ingest.loading import collect_garbage_rarely
    from backtrail_ingest.logs.sent_services import SentServices

    collect_garbage_rarely()
    settings = KafkaSettings(kafka)
    with (
        until_stopped(listen) as (stop, status),
        open_store(data, neo4j) as store,
        closing(SentServices(store, review_spans)) as services,
    ):
        consume(settings, store, stop, status, silent_after, LiveDetector(store), services.wake)


def topics(
    kafka: Brokers,
    partitions: Annotated[
        int, typer.Option(min=1, max=1000, help="How many partitions the events get; this limits the workers.")
    ] = 12,
    replicas: Annotated[
        int | None,
        typer.Option(min=1, max=100, show_default="one for each broker, up to 3", help="How many copies Kafka keeps."),
    ] = None,
    collector_user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Let this user write events and read commands.")
    ] = None,
    server_user: Annotated[str | None, typer.Option(metavar="NAME", help="Let this user use all the topics.")] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Create the Kafka topics that are missing, and give two users their rights."""
    from backtrail_ingest.kafka.settings import KafkaSettings
    from backtrail_ingest.kafka.topics import create_topics, grant

    if bool(collector_user) != bool(server_user) or (server_user and server_user == collector_user):
        raise BadInputError("give two different users as --collector-user and --server-user, or neither")
    settings = KafkaSettings(kafka)
    say(f"created {', '.join(create_topics(settings, partitions, replicas)) or 'nothing: all topics exist'}")
    if collector_user and server_user:
        if grant(settings, collector_user, server_user):
            say(f"gave {collector_user} and {server_user} their rights")
        else:
            say(f"this Kafka has no authorizer, so every user may do everything: {collector_user} can read the events")


def dead_letters(
    kafka: Brokers,
    replay: Annotated[bool, typer.Option("--replay", help="Send them to ingest again.")] = False,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """List the frames that ingest could not store."""
    from backtrail_ingest.kafka.dead_letters import DeadLetters
    from backtrail_ingest.kafka.settings import KafkaSettings
    from backtrail_ingest.kafka.topics import create_topics

    settings, count = KafkaSettings(kafka), 0
    create_topics(settings)
    for letter in DeadLetters(settings).waiting(replay=replay):
        print(escape_controls(f"host {letter.host}, {letter.origin}, {letter.size:,} bytes: {letter.reason}"))
        count += 1
    say(f"{count:,} {'sent again' if replay else 'waiting'}")


def pods(
    kafka: Brokers,
    service_account: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder with token and ca.crt.")
    ] = _SERVICE_ACCOUNT,
    listen: StatusListen = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Tell ingest the names, labels and images of a Kubernetes cluster's pods, until stopped."""
    from backtrail_ingest.kafka.pod_watch import Cluster, PodWatch
    from backtrail_ingest.kafka.settings import KafkaSettings

    cluster = Cluster(service_account)
    with until_stopped(listen) as (stop, status):
        PodWatch(KafkaSettings(kafka), cluster).run(stop, status)
