"""Attests a host from its IMA list, which a quote over a fresh nonce ties to its TPM."""

import hashlib
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.integrity.reputation import GOOD, SETS, FileVersion, version_reputations
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND, Finding
from backtrail_ingest.integrity.ima import ImaEntry, replay
from backtrail_ingest.integrity.quotes import is_signed, read_quote

NONCE_LIFE = 600 * SECOND

_KEYS, _NONCES, _VERDICTS = "attestation keys", "nonces", "attestations"


class Attestation(msgspec.Struct):
    status: Literal["trusted", "untrusted"]
    detail: str
    at: int
    offences: list[str] = []  # every entry that is not known to be good; they are not stored


class Proof(NamedTuple):
    """A host's answer to a nonce: its IMA list and a signed quote."""

    entries: Sequence[ImaEntry]
    quote: bytes
    signature: bytes


def enrol_attestation_key(metadata: MetadataStore, host: str, pem: str) -> None:
    if "-----BEGIN PUBLIC KEY-----" not in pem:
        raise BadInputError("that is not a public key in PEM; write it with `tpm2_createak --format pem`")
    metadata.put(_KEYS, {host: pem[pem.index("-----BEGIN") :]})


def provisional_id(name: str) -> str:
    """Returns the id under which a host is attested until it has sent something, and so has an id of its own."""
    return hashlib.sha256(f"attested {name.lower()}".encode(errors="surrogateescape")).hexdigest()[:32]


def adopt_enrolment(metadata: MetadataStore, name: str, host: str) -> None:
    """Moves what is kept under a name's provisional id to the host that has turned up with that name."""
    for namespace in _KEYS, _NONCES, _VERDICTS:
        if kept := metadata.get(namespace, provisional_id(name)):
            metadata.put(namespace, {host: kept}, replace=False)
            metadata.remove(namespace, provisional_id(name))


def issue_nonce(metadata: MetadataStore, host: str) -> str:
    """Returns a new nonce for the host, which replaces any unanswered one."""
    nonce = secrets.token_hex(20)
    metadata.put(_NONCES, {host: f"{nonce} {time.time_ns() + NONCE_LIFE}"})
    return nonce


def attestations(metadata: MetadataStore) -> dict[str, Attestation]:
    return {host: msgspec.json.decode(body, type=Attestation) for host, body in metadata.namespace(_VERDICTS).items()}


def attest(metadata: MetadataStore, host: str, proof: Proof) -> Attestation:
    """Checks the proof, stores and returns the verdict, and raises a finding unless the host is trusted."""
    key = metadata.get(_KEYS, host)
    if not key:
        raise BadInputError("this host has no attestation key; enrol it with `backtrail attest enrol`")
    if not any(name.startswith(GOOD) for name in metadata.namespace(SETS)):
        raise BadInputError("there is no known-good set to judge by; add one with `backtrail hashes add`")
    fault = _fault_in_quote(metadata, host, key, proof) or _fault_in_list(proof)
    offences = [] if fault else list(_untrusted_files(metadata, proof.entries))
    if offences:
        fault = offences[0] + (f"; and {len(offences) - 1:,} more" if offences[1:] else "")
    detail = fault or f"the TPM vouches for the IMA list, and all {len(proof.entries) - 1:,} files in it are known"
    verdict = Attestation("untrusted" if fault else "trusted", detail, time.time_ns())
    metadata.put(_VERDICTS, {host: msgspec.json.encode(verdict).decode()})
    if fault:
        metadata.note([Finding(host, verdict.at, "", "attestation_failed", f"Attestation failed: {fault}")], LIVE)
    return msgspec.structs.replace(verdict, offences=offences)


def _fault_in_quote(metadata: MetadataStore, host: str, key: str, proof: Proof) -> str | None:
    if not is_signed(proof.quote, proof.signature, key):
        return "the quote is not signed by this host's attestation key"
    nonce, _, expiry = (metadata.get(_NONCES, host) or "").partition(" ")
    if not nonce or nonce != read_quote(proof.quote).nonce or not metadata.remove(_NONCES, host):
        return "the quote is a replay: its nonce is not the one that is waiting for an answer"
    return "the quote came too late: its nonce had expired" if time.time_ns() > int(expiry) else None


def _fault_in_list(proof: Proof) -> str | None:
    if edited := next((entry for entry in proof.entries if not entry.is_consistent), None):
        return f"{_describe(edited)} was edited: it does not match its template hash"
    # The list is read after the quote is made, and may have grown meanwhile.
    quoted = read_quote(proof.quote).pcr_digest
    last = next((entry for entry, pcr in replay(proof.entries) if hashlib.sha256(pcr).digest() == quoted), None)
    if not last:
        return "the IMA list was edited: it does not replay to the PCR 10 that the TPM quoted"
    return "the kernel has measured no file: it has no IMA policy" if last.number == 1 else None


def _untrusted_files(metadata: MetadataStore, entries: Sequence[ImaEntry]) -> Iterator[str]:
    """Describes each measured file that is not known to be good. The boot aggregate is not checked."""
    files = entries[1:] if entries[0].path == b"boot_aggregate" else entries
    reputations = version_reputations(metadata, {FileVersion(entry.digest, entry.path) for entry in files})
    for entry in files:
        verdict, reason = reputations[FileVersion(entry.digest, entry.path)]
        if entry.is_violation:
            yield f"{_describe(entry)} is a violation: the file was open for writing while it was read"
        elif entry.algorithm != "sha256":
            yield f"{_describe(entry)} has no SHA-256; boot the host with ima_hash=sha256"
        elif verdict != "known":
            yield f"{_describe(entry)} is {verdict}: {reason} (SHA-256 {entry.digest})"


def _describe(entry: ImaEntry) -> str:
    return f"entry {entry.number}, {decode_escaped(entry.path)[:300]},"
