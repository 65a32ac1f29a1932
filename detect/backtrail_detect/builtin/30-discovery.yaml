  - name: server-asked-identity
    title: A server's shell asked who it was
    severity: high
    tactic: discovery
    techniques: [T1033]
    outcome: reconnaissance
    reason: "`{command}` ran on behalf of {starter}, as an intruder's first command does"
    when:
      any:
        - {program: [id, whoami], not: {arg1: "*"}}
        - {command: {matches: '(^|\s)/etc/(passwd|sudoers)(\s|$)'}, program: [cat, head, tail, less, more, base64, cp]}
        - {program: sudo, arg1: ["-l*", "--list", "-nl"]}
      all: [*exposed, *interactive_or_inline_parent]

  - name: unattended-identity-check
    title: A process with no login asked who it was
    severity: medium
    tactic: discovery
    techniques: [T1033]
    outcome: reconnaissance
    reason: "`{command}` ran below {starter}, with no login behind it"
    when:
      program: [id, whoami]
      not: {arg1: "*"}
      origin: [service, unknown]
      exposed: false
      uid: "*"
      all: [*unmanaged]
      any: [{parent: {role: shell, not: {script: "*"}}}, {uid: {at_least: 1}, not: {ancestor: {program: "*"}}}]

  - name: discovery-burst
    title: A burst of discovery commands
    severity: low
    tactic: discovery
    techniques: [T1082, T1033, T1016, T1057]
    outcome: reconnaissance
    reason: "{user} ran many commands that survey the host"
    when:
      role: discovery
      all: [*unmanaged]
      not: {ancestor: {code: ["/etc/*", "/usr/*bin/*", "/usr/lib*", "/usr/share/*"], script: "*"}}
    threshold: {distinct: program, at_least: 4, seconds: 120}
    escalate: {to: medium, when: *exposed}

  - name: search-for-privileges
    title: Someone searched for a way to root
    severity: medium
    tactic: discovery
    techniques: [T1083, T1548.001]
    outcome: a search for a way to root
    reason: "`{command}` looks for what could give an account more rights"
    when:
      - {program: find, command: {matches: '-perm\s+[-/+]?(0?[246]000|[ug]+[=+]s)\b|\s/\s.*-writable'}, origin: [server, login, unknown, service]}
      - {program: getcap, command: {matches: '-r\s+/(\s|$)'}}
      - {code: {matches: '(?i)/(linpeas|linenum|pspy|linux-exploit-suggester|unix-privesc|lse\.sh|deepce)[^/]*$'}}
    escalate: {to: high, when: [*exposed, {not: {program: [find, getcap]}}]}

  - name: network-scan
    title: The network was scanned
    severity: medium
    tactic: discovery
    techniques: [T1046]
    outcome: a network scan
    reason: "`{command}` probes other hosts"
    when: {program: [nmap, masscan, zmap, pnscan, "fscan*", rustscan, naabu, hydra, medusa, ncrack], managed: false}
    escalate: {to: high, when: *exposed}

  - name: many-ports-tried
    title: Many addresses or ports were tried
    severity: medium
    tactic: discovery
    techniques: [T1046]
    outcome: a network scan
    reason: "`{command}` tried one connection after another"
    when: {event: connect, any: [{role: [relay, shell]}, *scratch_code], not: {port: 53}}
    threshold: {distinct: target, at_least: 20, seconds: 60}
