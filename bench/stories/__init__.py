"""The quality benchmark: how well Backtrail tells staged intrusions, as the real collector and auditd recorded them."""

TUNING = (
    *("web_shell", "poisoned_package", "editor_save", "log_wiping"),
    *("ssh_hops", "run_from_memory", "container_to_host", "archive_upload"),
)
UNSEEN: tuple[str, ...] = ()
"""Nothing is tuned on these, and only their totals are reported."""

ORDINARY: tuple[str, ...] = ()
"""Work with no intruder in it."""

GROUPS = {"tuning": TUNING, "unseen": UNSEEN, "ordinary": ORDINARY}
