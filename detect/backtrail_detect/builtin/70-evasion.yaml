  - name: logs-wiped
    title: A log was wiped
    severity: medium
    tactic: defense-evasion
    techniques: [T1070.002]
    outcome: wiped logs
    reason: "`{command}` emptied, rewrote or deleted {path}"
    when:
      - event: [unlink, truncate]
        all:
          - &current_log
            path:
              matches:
                - &sign_in_log '^(/host)?(/var/log/(auth\.log|secure|[wb]tmp|lastlog|audit/audit\.log)|(/var)?/run/utmp)$'
                - '^(/host)?/var/log/(syslog|messages|kern\.log|cron|journal/.*|(.*/)?\w*access[._]log)$'
          - &not_rotation
            daemon: false
            managed: false
            not: [{role: log-keeper}, {ancestor: {role: log-keeper}}]
      - event: write
        all: [*current_log, *not_rotation]
        any: [{program: [shred, dd, cp, sed, truncate, utmpdump, "vi*", nano]}, *scratch_code]
      - {event: rename, all: [*current_log, *not_rotation], not: {old_path: {matches: '\.\d$'}}}
    escalate: {to: high, when: [*exposed, {path: {matches: *sign_in_log}, any: [{contained: false}, {path: "/host/*"}]}]}

  - name: history-wiped
    title: A shell's history was wiped
    severity: medium
    tactic: defense-evasion
    techniques: [T1070.003]
    outcome: a wiped history
    reason: "`{command}` erases a shell's history, or keeps it from being written"
    when:
      - {program: [rm, shred, truncate, ln, unlink], command: "*sh_history*", managed: false}
      - {event: [unlink, truncate], path: "*sh_history", all: [*ad_hoc_program]}
      - {command: ["history -c", "unset HISTFILE*", "*HISTFILE=/dev/null"]}
      - {command: {matches: 'HISTFILE=/dev/null|unset\s+HISTFILE|history\s+-c|>\s*\S*sh_history'}, role: shell, managed: false}
    escalate: {to: high, when: [*exposed, {program: [ln, shred]}]}

  - name: defences-disabled
    title: A defence was switched off
    severity: medium
    tactic: defense-evasion
    techniques: [T1562.001, T1562.004]
    outcome: a disabled defence
    reason: "`{command}` switches off logging, a firewall or a security module"
    when:
      command:
        matches:
          - '^(\S*sh )?\S*(systemctl|service)\s.*(\b(stop|disable|mask|kill)\s.*\b(auditd|apparmor|firewalld|ufw|falco|wazuh-agent|osqueryd|sysmon|falcon-sensor|backtrail-collector)\b|\b(auditd|apparmor|firewalld|ufw|rsyslog)\s+stop)'
          - '^\S*auditctl\s+-e\s*0'
          - '^\S*(setenforce\s+(0|[Pp]ermissive)|aa-teardown|iptables\s+(-F|--flush))$'
          - '\bufw\s+(--force\s+)?disable$'
          - '^\S*(pkill|killall)\s.*\b(auditd|rsyslogd|falco|osqueryd|sysmon)\b'
      origin: [server, login, unknown, service]
      all: [*unmanaged]
    escalate: {to: high, when: *exposed}

  - name: traces-disguised
    title: A file's times or attributes were changed
    severity: low
    supporting: true
    tactic: defense-evasion
    techniques: [T1070.006, T1222.002]
    outcome: a disguised file
    reason: "`{command}` backdates a file or guards it against removal"
    when:
      - {program: touch, command: {matches: '\s(-[acm]*[rtd]|--reference|--date)\b'}, managed: false, not: {ancestor: {script: "*", not: {code_place: scratch}}}}
      - {program: chattr, command: {matches: '\s[+-][a-z]*i'}, managed: false}
    escalate: {to: medium, when: *exposed}

  - name: hidden-file-dropped
    title: A file was hidden in a folder that anyone can write
    severity: medium
    supporting: true
    tactic: defense-evasion
    techniques: [T1564.001]
    outcome: a hidden file
    reason: "`{command}` wrote {path}, under a name that listings leave out"
    when:
      event: [create, write]
      path: {matches: '^/(tmp|var/tmp|dev/shm)/\.[^/]'}
      any: [{role: [fetcher, relay, archiver, shell]}, {program: [cp, tee, openssl, base64, mkdir, dd, gpg]}]
      not: [{managed: true}, {daemon: true}, {path: {matches: 'lock$|^/tmp/\.(X\d|ICE|font|Test|XIM)'}}]

  - name: masquerading
    title: A program posed as part of the system
    severity: high
    tactic: defense-evasion
    techniques: [T1036.005]
    outcome: a disguised program
    reason: "{exe} runs as `{command}`, a name that belongs to the system"
    when:
      - {arg0: {matches: '^\[(k[a-z]+|migration|rcu_|watchdog|jbd2)[^\]]*\]$'}, exe: "/*"}
      - program: {matches: '^\.?(kworker|kthread|kswapd|ksoftirq|kdevtmp|systemd|sshd$|crond?$|dbus|rsyslog|udevd|init$)'}
        any: [{code_place: scratch}, {code_place: hidden}]
        all: [*unmanaged]
