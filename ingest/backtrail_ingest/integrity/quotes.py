"""Checks a TPM 2.0 quote, as `tpm2_quote` writes it."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from backtrail_graph.errors import BadInputError

# TPM_GENERATED_VALUE and TPM_ST_ATTEST_QUOTE. A TPM signs nothing that begins so unless it wrote it itself.
_QUOTE = bytes.fromhex("ff544347 8018")
_CLOCK_AND_FIRMWARE = 25
# One selection, of the SHA-256 bank, in three bytes with bit 10 set; then the size of the digest.
_ONLY_PCR_10 = bytes.fromhex("00000001 000b 03 000400 0020")


class Quote(NamedTuple):
    nonce: str
    pcr_digest: bytes  # the SHA-256 of PCR 10


def read_quote(message: bytes) -> Quote:
    """Parses a quote, which is a TPMS_ATTEST structure."""
    if not message.startswith(_QUOTE):
        raise BadInputError("that is not a quote; give the file that `tpm2_quote --message` wrote")
    _, rest = _sized(message[len(_QUOTE) :])
    nonce, rest = _sized(rest)
    if rest[_CLOCK_AND_FIRMWARE:-32] != _ONLY_PCR_10:
        raise BadInputError("the quote must cover PCR 10 alone; use `tpm2_quote --pcr-list sha256:10`")
    return Quote(nonce.hex(), rest[-32:])


def _sized(raw: bytes) -> tuple[bytes, bytes]:
    end = 2 + int.from_bytes(raw[:2])
    return raw[2:end], raw[end:]


def is_signed(message: bytes, signature: bytes, key: str) -> bool:
    """Returns whether the attestation key, given in PEM, signed this quote."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["tpm2_checkquote", "--qualification", read_quote(message).nonce, "--hash-algorithm", "sha256"]
        for name, content in ("message", message), ("signature", signature), ("public", key.encode()):
            Path(folder, name).write_bytes(content)
            command += [f"--{name}", f"{folder}/{name}"]
        try:
            return subprocess.run(command, capture_output=True).returncode == 0
        except FileNotFoundError as error:
            raise BadInputError("checking a quote needs tpm2_checkquote; install tpm2-tools") from error
