# The built-in pack. Its files are read in order as one document, so that all of them can use these definitions.
# docs/reference/detections.md describes the form. In each condition, the cheapest telling field comes first.
definitions:
  - &shell {role: shell}
  - &exposed {exposed: true}
  - &not_a_daemon {daemon: false}
  - &unmanaged {managed: false}
  - &scheduled {starter: [cron, crond, atd, anacron], managed: false}
  - &runs_code {role: [shell, interpreter]}
  - &commands_from_input {role: shell, reads_commands: true, not: {arg0: "-*"}}
  - &inline_script {role: interpreter, inline: true}
  - &scratch_code {code_place: scratch, managed: false, not: {code: ["*/go-build*.test", "/tmp/.mount_*", "/tmp/_MEI*"]}}
  - &concealed_code
    all: [*scratch_code]
    any: [{code_place: hidden}, {code: ["/dev/shm/*", "/run/shm/*", "/dev/mqueue/*", "*/lock/*"]}]
  - &code_in_memory {exe: ["/memfd:*", "memfd:*", "/proc/*/fd/*", "/dev/fd/*"], not: {exe: "*runc*"}}
  - &own_folder {exe: {matches: '^/(tmp|var/tmp|dev/shm|run/(shm|user)|home|root|var/www|srv|mnt|media)/|/\.[^/]*(/|$)'}}
  - &stray_program # a binary that lies where none is installed, and is no part of a person's tools
    all: [*own_folder, *unmanaged]
    not:
      - role: [shell, interpreter]
      - exe: {matches: '/(s?bin|libexec|node_modules)/|^/(home/[^/]+|root)/\.[\w-]+/[^.]|^/tmp/(\.mount_|_MEI)|\.test$'}
  - &ad_hoc_program
    any: [{role: relay}, *inline_script, *scratch_code, *code_in_memory]
  - &remote_peer
    protocol: [tcp, udp]
    not: [{port: [53, 88, 389, 636]}, {address: {network: [127.0.0.0/8, "::1"]}}]
  - &downloader
    any:
      - {role: [fetcher, relay], not: {program: "git-*"}}
      - {role: shell, did: {event: connect, all: [*remote_peer]}}
      - {role: interpreter, daemon: false, managed: false, did: {event: connect, all: [*remote_peer]}}
  - &changes [write, create, rename, link]
  - &escapable
    program: [vi, "vim*", view, ex, ed, nano, "emacs*", less, more, man, pager, find, "*awk", sed, tar, zip, nmap, git,
              ftp, gdb, journalctl, systemctl, tcpdump, rsync, mysql, psql, sqlite3, dmesg, expect, xargs, cpio, pico]
  - &interactive_or_inline_parent
    not: {parent: {role: [shell, interpreter], script: "*", daemon: false, not: {code_place: scratch}}}

rules:
