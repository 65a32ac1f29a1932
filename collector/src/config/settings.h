// Every setting: its key, its parser, its field in `struct config`, its default and its meaning.
// config.c includes this list, and `python -m tools.references` generates docs/reference/collector-settings.md from it.

SETTING("output", parse_text, output, NULL,
        "The recording to append to. A folder, or a path that ends in `/`, gets "
        "[segments](../guides/collector.md#one-server-with-no-kafka).")
SETTING("segments.max_size", parse_spool_size, segments.max_size, "4GiB", "How much a folder of segments may hold.")
SETTING("segments.max_age", parse_age, segments.max_age, "30d", "How long a segment is kept after its last frame.")
SETTING("state_dir", parse_needed_text, state_dir, "/var/lib/backtrail-collector",
        "The folder for the host's id, its sealing key, published rules and the spool.")
SETTING("host_name", parse_text, host_name, NULL, "The host's label. Without it, the kernel's host name is used.")
SETTING("site", parse_ascii, site, NULL, "The network within which private addresses mean one thing.")
SETTING("listen", parse_text, listen, NULL,
        "`HOST:PORT` or `:PORT` at which to serve health and metrics. The package sets `127.0.0.1:8751`.")
SETTING("host_root", parse_text, host_root, NULL,
        "In a container, where the host's `/` is mounted. Paths in rules, templates and `measure.also` are looked up "
        "below it. While it is missing, rules that name a path are refused.")
SETTING("passwd_file", parse_needed_text, accounts.passwd, "/etc/passwd",
        "Where users' names come from. In a container, name the host's.")
SETTING("group_file", parse_needed_text, accounts.group, "/etc/group",
        "Where the groups that rules name are looked up.")
SETTING("pod_logs", parse_needed_text, pod_logs, "/var/log/pods",
        "The kubelet's folder, whose entries give pods' names. It is only listed, never read.")
SETTING("ring_size", parse_ring_size, ring_size, "8MiB",
        "The size of the kernel's buffer: a power of two from `64KiB` to `1GiB`.")
SETTING("spool_size", parse_spool_size, spool_size, "1GiB", "How much may wait for Kafka.")
SETTING("repeat_interval", parse_interval, repeat_interval, "1s", "Δ: how often a continuing flow is reported again.")
SETTING("bpf_lsm", parse_flag, bpf_lsm, "true",
        "Whether to use BPF-LSM where the kernel runs it. Otherwise the collector records [without "
        "it](../guides/collector.md#without-bpf-lsm).")
SETTING("seal", parse_flag, seal, "true", "Whether to [seal the frames](../guides/integrity.md#keys).")
SETTING("security_labels", parse_flag, security_labels, "true",
        "Whether to record [labels](../guides/collector.md#security-labels) on a host with SELinux.")
SETTING("mask_known_secrets", parse_flag, masks.known_forms, "true",
        "Whether to mask the well-known forms of secret in arguments, such as `mysql -pSECRET`.")
SETTING("mask", parse_mask, masks, NULL,
        "More patterns for [secrets in arguments](../guides/collector.md#masking-secrets).")
SETTING("mute_cgroup", parse_cgroup, mute_cgroup, NULL,
        "A cgroup, with all below it, whose processes are recorded but whose flows are not. Traces say so. It applies "
        "to a process from its next fork or exec.")
SETTING("measure.enabled", parse_flag, measure.enabled, "true",
        "Whether to [hash the code that runs](../guides/integrity.md#hashes-of-what-runs).")
SETTING("measure.largest", parse_spool_size, measure.largest, "256MiB",
        "A larger file is recorded as `too_large`, since a process waits while its file is hashed.")
SETTING("measure.files", parse_file_count, measure.files, "16384",
        "How many hashes are remembered. The collector logs when it begins to forget the oldest.")
SETTING("measure.also", parse_text, measure.also, NULL,
        "More files to hash, such as configuration, with `:` between their paths. They are looked at twice a second.")
SETTING("loops.file", parse_text, loops.file, NULL,
        "The [loop templates](../guides/loops.md#templates), which are read at the start.")
SETTING("loops.learn", parse_text, loops.learn, NULL,
        "A program whose reads and writes are all recorded, repeats too, to learn templates from.")
SETTING("reader.priority", parse_priority, reader.priority, NULL,
        "A `SCHED_FIFO` priority for the thread that reads the ring. Choose one below a real-time task's.")
SETTING("reader.cpu", parse_cpu, reader.cpu, NULL, "The CPU to pin that thread to.")
SETTING("control.key", parse_key, control.key, NULL,
        "The public key, in hex, whose [published rules](rules.md#published-rules) the host obeys.")
SETTING("control.groups", parse_groups, control.groups, NULL, "The groups that the host is in.")
SETTING("control.topic", parse_needed_text, control.topic, "backtrail.control",
        "The topic on which rules are published.")
SETTING(
    "monitors.socket", parse_socket, monitors.socket, NULL,
    "Where to serve [monitors](../guides/monitors.md), usually `/run/backtrail/monitor.sock`. Without it they are off.")
SETTING("monitors.users", parse_users, monitors.users, NULL, "The uids that may monitor. Without it, all may.")
SETTING("monitors.events", parse_events, monitors.events, NULL,
        "The events that monitors may see. Without it, they may see all.")
SETTING("monitors.data", parse_data_size, monitors.data, "256",
        "The most bytes of one read or write that a monitor may see, up to 4096.")
SETTING("monitors.refusing", parse_flag, monitors.refusing, "true",
        "Whether a monitor may have operations refused, or processes paused, while it is behind.")
SETTING("monitors.per_user", parse_monitor_count, monitors.per_user, "4",
        "How many monitors one user may have. A host serves 32, with 64 rules among them.")
SETTING("monitors.buffer", parse_ring_size, monitors.buffer, "1MiB", "The size of each monitor's ring in the kernel.")
SETTING("kafka.brokers", parse_text, kafka.brokers, NULL, "The brokers, as `HOST:PORT`, separated by commas.")
SETTING("kafka.topic", parse_needed_text, kafka.topic, "backtrail.events",
        "The topic for events. `backtrail ingest` creates it, and until then frames wait in the spool.")
SETTING("kafka.tls.enabled", parse_flag, kafka.tls, "false", "Whether to use TLS, and verify the broker's name.")
SETTING("kafka.tls.ca_file", parse_text, kafka.ca_file, NULL,
        "The authorities to trust, in PEM. Without it, the system's are trusted.")
SETTING("kafka.tls.certificate_file", parse_text, kafka.certificate_file, NULL, "The client's certificate.")
SETTING("kafka.tls.key_file", parse_text, kafka.key_file, NULL, "The key of the client's certificate.")
SETTING("kafka.sasl.mechanism", parse_mechanism, kafka.mechanism, NULL, "`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`.")
SETTING("kafka.sasl.username", parse_text, kafka.username, NULL, "The user for SASL.")
SETTING("kafka.sasl.password", parse_text, kafka.password, NULL, "That user's password.")
