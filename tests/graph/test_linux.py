import pytest

from backtrail_graph.linux.places import Role, place_of

ROOTS = ["", "/host", "/mnt/disk", "/proc/1/root", "/var/lib/docker/overlay2/3f/merged"]


@pytest.mark.parametrize("root", ROOTS)
@pytest.mark.parametrize(
    ("path", "role", "technique"),
    [
        ("/etc/cron.d/job", Role.PERSISTENCE, "T1053.003"),
        ("/var/spool/cron/atjobs/a1", Role.PERSISTENCE, "T1053.002"),
        ("/home/a/.config/systemd/user/x.timer", Role.PERSISTENCE, "T1053.006"),
        ("/usr/lib/x86_64-linux-gnu/security/pam_env.so", Role.PERSISTENCE, "T1556.003"),
        ("/etc/shadow", Role.SECRET, "T1003.008"),
        ("/root/.ssh/id_ed25519", Role.SECRET, "T1552.004"),
        ("/srv/db_password.txt", Role.SECRET, "T1552.001"),
        ("/var/log/wtmp", Role.LOG, "T1070.002"),
        ("/usr/bin/id", Role.LIBRARY, None),
        ("/dev/shm/x", Role.SCRATCH, None),
    ],
)
def test_a_place_keeps_its_meaning_below_any_root(root, path, role, technique):
    assert place_of((root + path).encode(), role).technique == technique


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("/etc/crontab.bak", Role.PERSISTENCE),
        ("/root/.ssh/id_ed25519.pub", Role.SECRET),
        ("/usr/lib/python3.11/token.py", Role.SECRET),
        ("/etc/pam.d/common-password", Role.SECRET),
        ("/srv/app/bin/start", Role.LIBRARY),
        ("/dev/shm/x", Role.DEVICE),
        ("/srv/catalog", Role.LOG),
    ],
)
def test_a_similar_path_has_no_such_meaning(path, role):
    assert place_of(path.encode(), role) is None
