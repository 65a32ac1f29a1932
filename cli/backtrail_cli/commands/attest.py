"""`backtrail attest` checks a host's IMA list against a quote from its TPM."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.commands.keys import one_host
from backtrail_cli.help import command_group
from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.model.text import escape_controls
from backtrail_graph.store import Store
from backtrail_graph.stores import open_store

_MAX_FILE_BYTES = 256 * 2**20

app = command_group("Check a host's IMA list against its TPM.")

Host = Annotated[str, typer.Argument(metavar="HOST", help="Its name or id.")]


@app.command("enrol")
def enrol(
    host: Host,
    key: Annotated[Path, typer.Argument(metavar="PEM", help="The public half of its attestation key.")],
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Enrol the key with which the host's TPM signs. Do this while the host is known to be clean."""
    from backtrail_ingest.integrity.attestation import enrol_attestation_key

    with open_store(data, neo4j) as store:
        enrol_attestation_key(store.metadata, _host_id(store, host), _read(key).decode(errors="replace"))


@app.command("nonce")
def nonce(host: Host, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Print a nonce for the host to quote. It is good for one answer, within ten minutes."""
    from backtrail_ingest.integrity.attestation import issue_nonce

    with open_store(data, neo4j) as store:
        print(issue_nonce(store.metadata, _host_id(store, host)))


@app.command("check")
def check(
    host: Host,
    ima_list: Annotated[Path, typer.Argument(metavar="LIST", help="The IMA list, ASCII or binary.")],
    quote: Annotated[Path, typer.Argument(metavar="QUOTE", help="The message that tpm2_quote wrote.")],
    signature: Annotated[Path, typer.Argument(metavar="SIGNATURE")],
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Check the host's quote and IMA list, and store the verdict. Exits 1 if the host is untrusted."""
    from backtrail_ingest.integrity.attestation import Proof, attest
    from backtrail_ingest.integrity.ima import read_list

    proof = Proof(read_list(_read(ima_list)), _read(quote), _read(signature))
    with open_store(data, neo4j) as store:
        verdict = attest(store.metadata, _host_id(store, host), proof)
    print(escape_controls(f"{verdict.status}: {verdict.detail}"))
    for offence in verdict.offences[1:]:
        print(escape_controls(offence))
    raise typer.Exit(verdict.status != "trusted")


def _host_id(store: Store, name: str) -> str:
    from backtrail_ingest.integrity.attestation import adopt_enrolment, provisional_id

    try:
        host = one_host(store, name)
    except NoMatchError:
        return provisional_id(name)
    adopt_enrolment(store.metadata, name, host)
    return host


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > _MAX_FILE_BYTES:
        raise BadInputError(f"{path} is larger than 256 MiB")
    return content
