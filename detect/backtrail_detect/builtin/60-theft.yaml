  - name: secret-read
    title: A secret was read by hand
    severity: low
    tactic: credential-access
    techniques: [T1552.001, T1003.008]
    outcome: a secret being read
    reason: "`{command}` read {path}: {meaning}"
    when:
      event: read
      all:
        - &reads_a_secret
          role: [viewer, archiver, relay]
          named: true
          place: secret
        - *unmanaged
    escalate:
      to: high
      when: {exposed: true, any: [{not: {technique: T1552.001}}, {not: {ancestor: {script: "*"}}}]}

  - name: password-hashes-read
    title: The password hashes were read by hand
    severity: medium
    tactic: credential-access
    techniques: [T1003.008]
    outcome: a read of the password hashes
    reason: "`{command}` reads the file of password hashes"
    when:
      command: {matches: '(^|[\s@=<])/etc/shadow-?(\s|$)'}
      role: [viewer, archiver, fetcher]
      origin: [server, login, unknown, service]
      all: [*unmanaged]
    escalate: {to: high, when: *exposed}

  - name: search-for-secrets
    title: Someone searched for or packed up credentials
    severity: medium
    tactic: credential-access
    techniques: [T1552.001, T1552.004]
    outcome: a search for credentials
    reason: "`{command}` gathers keys or passwords"
    when:
      - {program: find, command: {matches: '(?i)-i?name\s+\S*(id_rsa|id_\*|id_ed25519|credentials|\.kdbx|\.netrc)'}, managed: false}
      - {program: [grep, egrep], command: {matches: '(?i)\s-\w*r\w*\s.*(passw|private key).*\s/(etc|home|root|var|var/www)?/?(\s|$)'}}
      - {role: archiver, command: {matches: '/\.(ssh|aws|gnupg|kube)/?(\s|$)'}, origin: [server, login, unknown], managed: false}
      - {program: [john, hashcat, unshadow]}
      - {code: {matches: '(?i)/(mimipenguin|lazagne|3snake)[^/]*$'}}
      - {command: {matches: '169\.254\.169\.254/.*(security-credentials|/token)'}, role: fetcher, origin: server}
    escalate: {to: high, when: *exposed}

  - name: credentials-captured
    title: Credentials were captured as they passed
    severity: medium
    tactic: credential-access
    techniques: [T1003.007, T1040]
    outcome: captured credentials
    reason: "`{command}` reads another process's memory or the network's traffic"
    when:
      - {program: [dd, gcore, strings], command: {matches: '/proc/\d+/mem\b|^\S*gcore\s'}}
      - {program: [tcpdump, tshark], exposed: true}
      - {program: [ettercap, dsniff, "*responder*"]}
    escalate: {to: high, when: *exposed}

  - name: data-in-name-lookups
    title: Data was sent in name look-ups
    severity: high
    tactic: exfiltration
    techniques: [T1048.003, T1071.004]
    outcome: data sent through DNS
    reason: "{user} looked up many names that hold encoded data"
    when: {program: [dig, host, nslookup, drill], command: {matches: '[A-Za-z0-9+/=_-]{30,}-?\.'}}
    threshold: {distinct: command, at_least: 10, seconds: 600}

  - name: secret-sent
    title: A secret was read and then sent away
    severity: high
    tactic: exfiltration
    techniques: [T1041, T1552]
    outcome: the theft of a secret
    reason: "`{command}` sent {target} data that came from a secret"
    when:
      - event: send
        any: [{role: [fetcher, relay]}, *scratch_code, *code_in_memory, {exposed: true, not: {role: remote-shell}}]
        all: [*remote_peer]
        not: {command: {matches: '\s(-H|--header)\s+@-|\s(-K|--config)\s+-(\s|$)'}} # it signs in with the secret
        fed_by:
          - {role: [viewer, relay], did: {event: read, named: true, place: secret}}
          - role: archiver
            not: *scheduled # backups hold secrets
            any: [{did: {event: read, named: true, place: secret}}, {command: {matches: '/\.(ssh|aws|gnupg|kube)/?(\s|$)'}}]
          - {any: [*concealed_code, *code_in_memory], did: {event: read, place: secret}}
          - &uploads_a_secret
            all: [&uploads {role: fetcher, command: {matches: '\s(-T|--upload-file|--(post|body)-file)[ =]|\s(-d|--data\S*|-F|--form)[ =]?\S*@'}}]
            not: {command: {matches: '\s(--key|--netrc\S*|-K|--config|-E|--cert|--private-key)[ =]'}}
            did: {event: read, named: true, place: secret}
      - command: {matches: '(@|-T\s+|-file[= ]|<\s*)\S*(/etc/shadow|/\.ssh/id_[a-z0-9]+|/\.aws/credentials)(\s|$)'}
        role: fetcher

  - name: secret-near-a-send
    title: A command that had read a secret called out
    severity: medium
    tactic: exfiltration
    techniques: [T1048, T1552]
    outcome: a secret being sent
    reason: "`{command}` sent data to {target}, after what started it had read a secret"
    when:
      event: send
      role: [fetcher, relay]
      command: {matches: '\s(-d|--data\S*|-F|--post-data)[ =]'}
      all: [*remote_peer]
      caused_by: {role: viewer, did: {event: read, named: true, place: secret}}

  - name: file-uploaded
    title: A file was uploaded
    severity: low
    supporting: true
    tactic: exfiltration
    techniques: [T1048.003]
    outcome: an upload
    reason: "`{command}` sends a file away"
    when: {all: [*uploads, *unmanaged]}
    escalate: {to: medium, when: *exposed}

  - name: staged-file-uploaded
    title: A file was uploaded from a hiding place
    severity: high
    tactic: exfiltration
    techniques: [T1074.001, T1048.003]
    outcome: an upload of staged data
    reason: "`{command}` sends away a file that was kept under a hidden name where anyone may write"
    when:
      all: [*uploads, *unmanaged]
      any: [{cwd: {matches: '^/(tmp|var/tmp|dev/shm)/\.'}}, {command: {matches: '[\s@=]/(tmp|var/tmp|dev/shm)/\.'}}]

  - name: file-copied-out
    title: A file was copied to another host
    severity: low
    tactic: exfiltration
    techniques: [T1048.002]
    outcome: files being copied away
    reason: "`{command}` copies files to another host"
    when:
      program: [scp, rsync]
      command: {matches: '\s[\w.@-]+:\S*$'}
      not: [{origin: job}, {managed: true}, {command: {matches: '\s(-t|-f|--server)\s|[\s@](10|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+)+:\S*$'}}]
    escalate: {to: medium, when: {ancestor: *stray_program}}

  - name: archive-sent
    title: An archive or a dump was made and sent away
    severity: medium
    tactic: exfiltration
    techniques: [T1560.001, T1048]
    outcome: an archive being sent away
    reason: "`{command}` sent {target} an archive or a dump that had just been made"
    when:
      event: send
      role: [fetcher, relay]
      all: [*remote_peer, *unmanaged]
      not: {origin: job}
      fed_by: {role: archiver}
    escalate: {to: high, when: *exposed}
