  - name: shell-on-socket
    title: A shell took its commands from the network
    severity: critical
    tactic: command-and-control
    techniques: [T1059.004, T1095]
    outcome: a reverse shell
    reason: "The shell `{command}`, started by {parent_program}, took its commands from a network connection"
    when:
      - event: [connect, receive]
        all: [*commands_from_input, {protocol: [tcp, udp]}]
        not: [{port: [53, 88, 389, 636]}, {parent: {role: [login-server, elevator]}}]
        # A person may only be trying a port from a shell of their own.
        any: [{arg1: "-i"}, {not: {origin: login}}, {event: receive, inferred: false}]
      - all: [*commands_from_input]
        arg1: "-i"
        parent: {role: shell, did: {event: connect, all: [*remote_peer]}}
      - all: [*commands_from_input]
        parent: {role: relay}
      - all: [*commands_from_input]
        parent: {all: [*ad_hoc_program], managed: false, did: {event: [connect, accept], all: [*remote_peer]}}
      - all: [*commands_from_input]
        arg1: "-i"
        sibling: {role: relay}

  - name: reverse-shell-command
    title: A command wired a shell to the network
    severity: high
    tactic: execution
    techniques: [T1059.004]
    outcome: a reverse shell
    reason: "`{command}` connects a shell to a network connection"
    when:
      command:
        matches:
          - '(?s)/dev/(tcp|udp)/.*(0>&\s*[12]|0?<&\s*[1-9])|sh\s+-i.*/dev/(tcp|udp)/|/dev/(tcp|udp)/.*\bsh\s+-i'
          - '\b(nc|ncat|netcat)(\.\w+)?\s[^|;]*(-\w*[ec]|--(sh-)?exec)[ =]*\S*\b(ba|da|z)?sh\b'
          - '(?s)\b(mkfifo|mknod)\b.*(\b(ba|da)?sh\b.*\|\s*(nc|ncat|netcat|telnet|openssl)\b|\b(nc|ncat|netcat|telnet)\b.*\|\s*\S*\b(ba|da)?sh\b)'
          - '(?is)\bsocat\b.*\b(exec|system):\W*\S*\b(ba|da|z)?sh\b'
          - '(?s)socket.*connect.*(dup2|pty\.spawn|subprocess\.(call|run|Popen)\(.*sh\b)'
          - '(?s)(fsockopen|TCPSocket|IO::Socket|sockaddr_in).*(exec|system|popen|proc_open|passthru|spawn|fdopen)'
          - '/inet/tcp/\d+/.*getline'
      role: [shell, interpreter, relay]

  - name: forced-interactive-shell
    title: A shell was forced to be interactive
    severity: medium
    tactic: execution
    techniques: [T1059.004]
    outcome: a shell
    reason: "{parent_program} started `{command}`, which is how a shell is run on a connection and not a terminal"
    when: {command: {matches: '^(\S*/)?(ba|da|z)?sh (-p )?-i( -p)?$'}, managed: false, not: {parent: {role: [elevator, login-server]}}}
    escalate: {to: high, when: [*exposed, *scheduled, {origin: job, parent: {script: "*"}}]}

  - name: library-preloaded
    title: A program was started with a dropped library
    severity: medium
    tactic: defense-evasion
    techniques: [T1574.006]
    outcome: a preloaded library
    reason: "`{command}` loads a library from a folder that anyone can write"
    when: {command: {matches: '\bLD_PRELOAD=/(tmp|var/tmp|dev/shm)/'}, managed: false}
    escalate: {to: high, when: [*exposed, {program: sudo}]}

  - name: terminal-upgrade
    title: A script gave a shell a terminal
    severity: medium
    tactic: execution
    techniques: [T1059.006]
    outcome: an interactive shell
    reason: "`{command}` gives a terminal to a shell that had none, as is done to a reverse shell"
    when:
      - {command: {matches: 'pty\W*\.spawn\W+\S*(sh|su)\b'}, role: interpreter}
      - {program: script, command: {matches: '/dev/null.*sh\b|sh\b.*/dev/null'}}
    escalate: {to: high, when: [*exposed, {origin: [job, service, unknown]}]}

  - name: download-run
    title: A download was run
    severity: medium
    tactic: execution
    techniques: [T1105, T1204.002]
    outcome: a download being run
    reason: "`{command}` ran {target}, which had been downloaded"
    when:
      - event: load
        changed: true
        all:
          - &downloaded
            kind: file
            written_by: *downloader
            not: [{parent: {role: package-manager}}, {written_by: {role: [package-manager, compiler]}}]
      - {event: read, script: "*", is_code: true, all: [*downloaded]}
    escalate: {to: high, when: [*exposed, *concealed_code, {origin: [service, unknown], uid: {at_least: 1}, all: [*scratch_code]}]}

  - name: download-piped-to-shell
    title: A download was piped into a shell
    severity: medium
    tactic: execution
    techniques: [T1105, T1059.004]
    outcome: a download being run
    reason: "`{command}`, started by {parent_program}, ran code straight from a download"
    when:
      - command:
          matches:
            - '\b(curl|wget)\b[^;&]*\|\s*(sudo\s+(-\w+\s+)*)?\S*\b((ba|da|z)?sh\b|(python[\d.]*|perl|php)\s*(-\s*)?($|[;&)"'']))'
            - '(sh|source|eval)\s+(-c\s+)?["'']?(\$\(|<\(|`)\s*(curl|wget)\b'
        all: [*shell]
      - {event: read, reads_commands: true, kind: pipe, written_by: {role: fetcher}, not: {arg0: "-*"}}
      - all: [*commands_from_input]
        sibling: {role: fetcher, not: {command: {matches: '\s(-\w*o|--output)\s'}}}
    escalate: {to: high, when: [*exposed, *scheduled]}

  - name: server-fetched-file
    title: A server's helper fetched a file or called out
    severity: medium
    tactic: command-and-control
    techniques: [T1105]
    outcome: a call to the outside
    reason: "`{command}` ran on behalf of {starter}"
    when:
      role: [fetcher, relay]
      exposed: true
      not: [{program: "git-*"}, {command: {matches: '\b(localhost|127\.0\.0\.1|169\.254\.169\.254)\b|\s(-T|--upload-file)\s'}}]

  - name: download-from-address
    title: A file was fetched from a bare address into a folder that anyone can write
    severity: medium
    tactic: command-and-control
    techniques: [T1105]
    outcome: a download
    reason: "`{command}` fetches from an address with no name, into a folder that anyone can write"
    when:
      command: {matches: '(\s|://)\d{1,3}(\.\d{1,3}){3}(:\d+)?/\S'}
      role: fetcher
      exposed: false
      all: [*unmanaged]
      any:
        - {command: {matches: '[\s=](-\w)?/(tmp|var/tmp|dev/shm)/'}}
        - {cwd: {matches: '^/(tmp|var/tmp|dev/shm)(/|$)'}, any: [{program: wget}, {command: {matches: '\s-\w*[oO]'}}]}
      not: {command: {matches: '\b(127|169\.254|168\.63)\.\d+\.|\s-T\s'}}

  - name: encoded-command
    title: Encoded text was run as a command
    severity: medium
    tactic: defense-evasion
    techniques: [T1027, T1140]
    outcome: an encoded command
    reason: "`{command}` decodes text and runs it"
    when:
      - command:
          matches:
            - '(base(32|64)[ ,]+(-\w*[dD]|--decode)|xxd\s+-r)[^;&]*\|\W*\S*\b((ba|da|z)?sh|python[\d.]*|perl|php)\b'
            - '(?s)\b(exec|eval)\s*\(.*(b64decode|base64_decode|decode_base64|zlib\.decompress|fromhex)'
        all: [*runs_code, *unmanaged]
      - {event: read, reads_commands: true, kind: pipe, written_by: {program: [base64, base32, xxd]}, not: {arg0: "-*"}}
      - {program: base64, managed: false, not: {command: "*"}, sibling: {all: [*runs_code], not: {command: "*"}}} # a log with no arguments
    escalate: {to: high, when: *exposed}

  - name: run-from-memory
    title: Code was run from memory
    severity: high
    tactic: defense-evasion
    techniques: [T1620]
    outcome: code run from memory
    reason: "`{command}` ran a program that was never on a disk"
    when:
      - all: [*code_in_memory]
        not: [{role: container-runtime}, {arg1: [init, --deserialize]}, {parent: {role: [container-runtime, supervisor]}}]

  - name: run-from-deleted-file
    title: A program was run and its file deleted
    severity: medium
    tactic: defense-evasion
    techniques: [T1070.004]
    outcome: a program that left no file
    reason: "`{command}` ran from {target}, which it did not leave on the disk"
    when:
      - {event: load, changed: true, deleted: true, kind: file, is_program: true, managed: false}
      - {event: unlink, is_program: true, managed: false}
    escalate: {to: high, when: [*exposed, {not: {script: "*"}, place: scratch}]}

  - name: run-through-loader
    title: A program was run through the dynamic loader
    severity: medium
    tactic: defense-evasion
    techniques: [T1218]
    outcome: a program run through the loader
    reason: "`{command}` has the loader run a program, which needs no right to execute it"
    when:
      program: {matches: '^ld(64)?(-linux.*|-musl.*|-[\d.]+)?\.so'}
      command: {matches: '^\S*ld\S*\.so\S*\s+(--(library-path|preload|argv0)\s+\S+\s+)*[^-\s]'}
      all: [*unmanaged]
      not: [{ancestor: {script: "*ldd"}}, {sibling: {arg1: --verify}}, {parent: {program: [ldconfig, make, "prelink*"]}}]
    escalate: {to: high, when: [*exposed, {command: {matches: '\s/(tmp|var/tmp|dev/shm)/'}}]}

  - name: run-from-scratch
    title: Code was run from a folder that anyone can write
    severity: low
    supporting: true
    tactic: execution
    techniques: [T1059]
    outcome: a dropped program
    reason: "`{command}` ran {code}, from a folder that anyone can write"
    when: *scratch_code
    escalate: {to: high, when: *exposed}

  - name: run-from-hiding
    title: Code was run from a hiding place
    severity: medium
    tactic: defense-evasion
    techniques: [T1564.001]
    outcome: a hidden program
    reason: "`{command}` ran {code}, which is hidden or lives only in memory"
    when: *concealed_code
    escalate: {to: high, when: *scheduled}

  - name: dropped-program-called-out
    title: A dropped program called out
    severity: medium
    tactic: command-and-control
    techniques: [T1071]
    outcome: a call to the outside
    reason: "`{command}`, which is no installed program, connected to {target}"
    when:
      event: connect
      any: [*scratch_code, *code_in_memory]
      all: [*remote_peer]
      not: {role: fetcher}
    escalate: {to: high, when: [*exposed, *concealed_code, *scheduled]}

  - name: stray-program-took-orders
    title: A program that talks to the network ran commands
    severity: medium
    tactic: command-and-control
    techniques: [T1219, T1059.004]
    outcome: a remote-controlled program
    reason: "{parent_program}, which is no installed program and has a peer on the network, started `{command}`"
    when:
      all: [*shell]
      not: {script: "*"}
      parent:
        all: [*stray_program]
        any:
          - {command: {matches: '://|\b\d{1,3}(\.\d{1,3}){3}\b'}}
          - {did: {event: connect, all: [*remote_peer]}}
    escalate: {to: high, when: {command: {matches: '(-c|[;&|])\s*(id|whoami|cat /etc/passwd)\s*($|[;&|])'}}}

  - name: dropped-program-opened-shell
    title: A dropped program opened a shell
    severity: high
    tactic: execution
    techniques: [T1059.004]
    outcome: an interactive shell
    reason: "{parent_program}, from a folder that anyone can write, started `{command}` to take commands, as an implant does"
    when: {all: [*commands_from_input], parent: {code_place: scratch, all: [*stray_program]}}

  - name: server-made-executable
    title: A server's account made a file executable
    severity: medium
    tactic: defense-evasion
    techniques: [T1222.002]
    outcome: a dropped program
    reason: "`{command}` ran on behalf of {starter}"
    when:
      program: chmod
      exposed: true
      arg1: ["+x", "?+x", "777"]
      not:
        - {ancestor: {script: "*", not: {code_place: scratch}}}
        - {arg1: "777", arg2: {matches: '(/|\b(cache|te?mp|uploads?|storage|logs?|sessions?|data|files))$'}} # a folder

  - name: job-redirected
    title: A job called a new peer after someone changed what it reads
    severity: medium
    tactic: exfiltration
    techniques: [T1020]
    outcome: a job that calls a new peer
    reason: "The job `{command}` connected to {target} for the first time, after a login or a server had changed its input"
    when:
      event: connect
      all: [*scheduled, *remote_peer]
      fed_by: {origin: [login, server], daemon: false, managed: false}
      new_peer: true

  - name: server-compiled-code
    title: A server's account compiled code
    severity: medium
    tactic: defense-evasion
    techniques: [T1027.004]
    outcome: code being compiled
    reason: "`{command}` ran on behalf of {starter}"
    when: {role: compiler, exposed: true, not: {ancestor: {role: compiler}}}

  - name: tunnel
    title: A tunnel was opened
    severity: medium
    tactic: command-and-control
    techniques: [T1572]
    outcome: a tunnel
    reason: "`{command}` lets the outside reach in, or relays its traffic"
    when:
      - {program: ssh, command: {matches: '\s-[A-Za-z]*[RD]\s*[\d\[*]'}, managed: false}
      - {program: ["chisel*", ngrok, frpc, "ligolo*", iodine, "dnscat*", gs-netcat, "proxychains*"], origin: [server, login, unknown]}
      - {command: {matches: '\sclient\s.*\sR:(\d|socks)'}}
    escalate: {to: high, when: *exposed}
