"""The quality benchmark: how well Backtrail tells staged intrusions, as the real collector and auditd recorded them."""

TUNING = (
    *("web_shell", "poisoned_package", "editor_save", "log_wiping"),
    *("ssh_hops", "run_from_memory", "container_to_host", "archive_upload"),
    *("setuid_escalation", "pam_backdoor", "mass_encryption", "container_api"),
    *("blending_in", "password_guessing", "reverse_shell", "stolen_key"),
    *("encoded_command", "database_dump", "bind_shell", "compiled_implant"),
)
UNSEEN = ("piped_installer", "writable_job", "sudo_escape", "path_hijack")
"""Nothing is tuned on these, and only their totals are reported."""

ORDINARY = (
    *("package_upgrades", "source_build", "backups", "log_rotation"),
    *("container_starts", "administration", "web_helpers", "configuration_management"),
)
"""Work with no intruder in it."""

GROUPS = {"tuning": TUNING, "unseen": UNSEEN, "ordinary": ORDINARY}
