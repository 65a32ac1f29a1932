"""The collector's keys, and what root can do with all that the state folder holds."""

import shutil
import struct
from hashlib import blake2b

import pytest
from msgspec.structs import replace
from nacl.signing import SigningKey

from backtrail_ingest.integrity.seals import ForgedError, check_seal
from backtrail_ingest.integrity.verification import verify
from backtrail_ingest.stream.frames import decode_frame, split_seal
from tests.integrity.sealing import PERIOD, SEAL_SIZE, Sealer, after, intrusion, with_checksum
from tests.support.scene import EPOCH


def derive(seed, purpose):
    """libsodium's crypto_kdf_derive_from_key."""
    return blake2b(key=seed, salt=struct.pack("<Q", purpose), person=b"backtrai", digest_size=32).digest()


def seeds_in(state):
    return struct.unpack_from("4x32s32s32s32s", (state.folder / "seal-secret").read_bytes())


def signed(frame, seed, *, previous=None, period=None):
    """The frame with its seal edited, and signed again by the key of this seed."""
    content, seal = split_seal(frame)
    seal = (seal[:4] if period is None else struct.pack("<I", period)) + seal[4:-96] + (previous or seal[-96:-64])
    signature = SigningKey(derive(seed, 0)).sign(blake2b(content + seal, digest_size=32).digest()).signature
    return with_checksum(frame[:-SEAL_SIZE] + seal + signature)


@pytest.mark.parametrize("periods", [1, 2, 127, 128, 129, 128**2 - 1, 128**2, 128**3, 5 * 128**3 + 77])
def test_the_host_key_vouches_for_any_later_period(host, periods):
    for step in range(3):
        (frame,) = host.seal(intrusion(1, start=EPOCH + step * periods * PERIOD))
        seal = check_seal(decode_frame(frame))
        assert (seal.key, seal.late) == (host.key, False)


def test_a_run_crosses_the_end_of_every_level(host, write):
    frames = host.seal(intrusion(12, start=(50 * 128**3 - 1) * PERIOD))
    assert verify([write(frames)]).faults == []


@pytest.mark.parametrize("periods", [1, 128])
def test_old_secrets_are_overwritten_in_the_file_that_held_them(host, tmp_path, periods):
    host.seal(intrusion(1))
    secret, leaf = host.folder / "seal-secret", seeds_in(host)[-1]
    (tmp_path / "same-inode").hardlink_to(secret)
    host.seal(intrusion(1, start=EPOCH + periods * PERIOD))
    assert leaf not in secret.read_bytes() + (tmp_path / "same-inode").read_bytes()
    assert secret.stat().st_mode & 0o077 == 0


def test_a_collector_that_lags_does_not_put_an_old_key_back(host):
    lagging = host.open(intrusion(1)[0].envelope)
    host.seal(intrusion(1, start=EPOCH + 500 * PERIOD))
    seeds = seeds_in(host)
    host._frame(lagging, intrusion(1, start=EPOCH + PERIOD)[0])
    assert seeds_in(host) == seeds


def test_a_frame_that_was_not_delivered_leaves_the_chain(host, write):
    batches, lost = intrusion(3), intrusion(3, dropped="/tmp/lost")[1]
    frames = host.seal([batches[0], lost, *batches[1:]])
    assert verify([write(frames[:1] + frames[2:])]).faults == []


def test_a_damaged_key_is_refused_and_left_alone(host, capfd):
    host.seal(intrusion(1))
    (host.folder / "seal-secret").write_bytes(b"half")
    assert not host.open(intrusion(1)[0].envelope)
    assert "seal-secret is damaged" in capfd.readouterr().err
    assert (host.folder / "seal-secret").read_bytes() == b"half"


class TestRootWhoArrivesLater:
    @pytest.fixture(autouse=True)
    def _arrive(self, host, seal_library, tmp_path):
        self.batches = intrusion(30)
        self.frames = host.seal(self.batches)
        self.root = Sealer(seal_library, shutil.copytree(host.folder, tmp_path / "stolen"))
        self.pins = lambda _: [host.key]

    def test_cannot_seal_the_run_afresh(self, write):
        forged = self.root.seal(intrusion(30, dropped="/tmp/harmless"))
        fault = verify([write(forged)], self.pins).faults[0]
        assert (fault.kind, fault.offset) == ("late", 0)

    def test_cannot_pass_a_later_key_off_as_an_earlier_one(self):
        old, new = self.frames[3], self.frames[-1]
        period = check_seal(decode_frame(old)).period
        assert signed(new, seeds_in(self.root)[-1]) == new
        for seed in seeds_in(self.root):
            for forged in signed(old, seed), signed(old[:-SEAL_SIZE] + new[-SEAL_SIZE:], seed, period=period):
                with pytest.raises(ForgedError):
                    check_seal(decode_frame(forged))

    def test_cannot_cut_the_run_short_and_give_it_a_clean_end(self, write):
        now = self.batches[-1].envelope
        (ending,) = self.root.seal([replace(self.batches[-1], envelope=replace(now, seq=10))])
        ending = signed(ending, seeds_in(self.root)[-1], previous=check_seal(decode_frame(self.frames[9])).digest)
        assert [fault.kind for fault in verify([write([*self.frames[:10], ending])], self.pins).faults] == ["silence"]

    def test_can_rewrite_only_the_current_period(self, write):
        last = signed(self.root.seal(intrusion(30, dropped="/tmp/harmless"))[-1], seeds_in(self.root)[-1])
        assert [fault.kind for fault in verify([write([*self.frames[:-1], last])]).faults] == ["forked"]
        last = signed(last, seeds_in(self.root)[-1], previous=check_seal(decode_frame(self.frames[-2])).digest)
        assert verify([write([*self.frames[:-1], last])], self.pins).faults == []

    def test_cannot_use_a_key_past_its_period(self):
        seed, (future,) = seeds_in(self.root)[-1], self.root.seal(intrusion(1, start=after(self.batches, 600)))
        with pytest.raises(ForgedError, match="expired"):
            check_seal(decode_frame(signed(future[:-SEAL_SIZE] + self.frames[-1][-SEAL_SIZE:], seed)))
