  - name: root-without-login
    title: A process became root outside sudo, su and login
    severity: high
    tactic: privilege-escalation
    techniques: [T1068, T1548.001]
    outcome: root's rights
    reason: "`{command}` has root's rights, which {parent_program} did not have, and no sudo, su or login gave them"
    when:
      - event: [start, setuid]
        privileged: true
        gained_root: true
        any: [{uid: 0}, {role: [shell, interpreter, viewer]}, *escapable, *own_folder, *code_in_memory]
        not:
          - &installed_helper {role: [setuid-helper, account-checker], not: *own_folder}
          - parent: [*installed_helper, {role: [supervisor, container-runtime]}]
      - role: shell
        privileged: true
        parent: {euid: 0, uid: {at_least: 1}, not: [*installed_helper, *shell, {ancestor: *installed_helper}]}

  - name: dropped-program-gave-root
    title: A dropped program gave a root shell
    severity: high
    tactic: privilege-escalation
    techniques: [T1068]
    outcome: a root shell
    reason: "The shell `{command}` has root's rights, below a dropped program that had none, with no sudo between them"
    when:
      all: [*commands_from_input]
      privileged: true
      ancestor: {all: [*stray_program], privileged: false, user: "*", code_place: scratch}
      not: {ancestor: [{program: [sudo, doas]}, {privileged: true, all: [*commands_from_input]}]}

  - name: known-root-exploit
    title: A known exploit for root was tried
    severity: high
    tactic: privilege-escalation
    techniques: [T1068]
    outcome: an exploit for root
    reason: "{program} showed the marks of a public exploit for root: `{command}`"
    when:
      - {event: create, path: "*/GCONV_PATH=*"}
      - {command: {matches: 'GCONV_PATH=\.|^\S*sudoedit\s+.*-[si]\s.*\\(\s|$)|^\S*sudo\s+-u\s*#(-1|4294967295)'}}
      - {program: unshare, command: {matches: '(?s)setcap.*mount -t overlay'}}
      - {role: shell, privileged: true, parent: {program: pkexec, not: {command: {matches: '\S'}}}}

  - name: server-got-root-shell
    title: A server's account got a root shell
    severity: critical
    tactic: privilege-escalation
    techniques: [T1548, T1068]
    outcome: a root shell
    reason: "`{command}` runs as root, in a tree that {starter} started without root's rights"
    when:
      role: shell
      privileged: true
      exposed: true
      not: [{script: "*"}, {ancestor: [{privileged: true, role: shell}, {privileged: true, script: "*"}]}]
      ancestor: {privileged: false, user: "*"}
      any: [{reads_commands: true}, {not: {ancestor: {role: elevator}}}]

  - name: server-switched-user
    title: A server's account switched to another
    severity: high
    tactic: privilege-escalation
    techniques: [T1078.003]
    outcome: a switch to another account
    reason: "`{command}` ran on behalf of {starter}"
    when:
      program: su
      exposed: true
      not: {uid: 0}
      any: [{ancestor: {privileged: false, user: "*"}}, {user: "*", not: [{user: root}, {ancestor: {user: "*"}}]}]

  - name: sudo-shell-escape
    title: A shell escaped from a program run by sudo
    severity: high
    tactic: privilege-escalation
    techniques: [T1548.003]
    outcome: a root shell
    reason: "The shell `{command}` got root's rights from inside {parent_program}, below a sudo that ran no shell"
    when:
      - all: [*commands_from_input, *unmanaged]
        privileged: true
        ancestor: {any: [*escapable, *inline_script], parent: {program: [sudo, doas]}}
      - all: [*commands_from_input]
        privileged: true
        ancestor: # any program at all, if its arguments slip it a shell and it is not made to start one
          command: {matches: '/bin/(ba|da|z)?sh\b|^\S*apt(-get)? changelog'}
          parent: {program: [sudo, doas]}
          not:
            - role: [shell, elevator, login-server, container-runtime, debugger]
            - program: [env, chroot, "*chroot", nsenter, unshare, ip, setpriv, capsh, tmux, screen, script, "lxc*", "systemd-*", machinectl, podman, bwrap, firejail, nice, taskset, numactl, cgexec, runcon, sesh]

  - name: sudo-tool-ran-command
    title: A program run by sudo ran a shell command
    severity: medium
    tactic: privilege-escalation
    techniques: [T1548.003]
    outcome: a command as root
    reason: "{parent_program}, which sudo ran, passed root's rights on to `{command}`"
    when:
      role: shell
      privileged: true
      reads_commands: false
      all: [*unmanaged]
      parent: {program: [find, "*awk", sed, tar, zip, nmap, "vim*", vi, ed, tcpdump], parent: {program: [sudo, doas]}}
      not: {command: {matches: '-c (gzip|bzip2|xz|zstd)\b'}}
    escalate: {to: high, when: *exposed}

  - name: setuid-granted
    title: A program was given root's rights to keep
    severity: medium
    tactic: privilege-escalation
    techniques: [T1548.001]
    outcome: a setuid backdoor
    reason: "`{command}` lets anyone who runs the file have its owner's rights"
    when:
      - {program: chmod, command: {matches: '\s(0?[4-7][0-7]{3}|[ugoa]*u[ugoa]*\+[rwx]*s[rwx]*|a?\+[rwx]*s[rwx]*)\s'}, managed: false}
      - {program: setcap, command: {matches: '(?i)cap_(setuid|sys_admin|dac_override|dac_read_search|sys_ptrace)'}, managed: false}
      - {event: chmod, detail: {matches: '^0?[4-7][0-7]{3}$'}, managed: false, not: {program: [chmod, tar, cpio, rsync]}, place: scratch}
    escalate:
      to: high
      when: [*exposed, {place: scratch}, {command: {matches: '/(tmp|dev/shm)/|/\.|(\b(ba|da|z)?sh|python[\d.]*|perl|find|vim?)$'}}]

  - name: shell-copied
    title: A shell was copied under another name
    severity: medium
    tactic: defense-evasion
    techniques: [T1036.003]
    outcome: a disguised shell
    reason: "`{command}` makes a shell that goes by another name"
    when:
      program: [cp, install]
      command: {matches: '\s(/usr)?/bin/(ba|da|z)?sh\s+\S+$'}
      not: [{managed: true}, {command: {matches: '/bin/((ba|da|z)?sh)?$|/bin$'}}]
    escalate: {to: high, when: [*exposed, *scheduled]}

  - name: process-injection
    title: A process attached to another
    severity: medium
    tactic: privilege-escalation
    techniques: [T1055.008]
    outcome: code injected into a process
    reason: "`{command}`, which is no debugger, attached to {target}"
    when: {event: ptrace, all: [*ad_hoc_program]}

  - name: container-changed-host
    title: A container changed its host
    severity: high
    tactic: privilege-escalation
    techniques: [T1611]
    outcome: an escape from a container
    reason: "`{command}`, in a container, changed {path} of the host: {meaning}"
    when:
      event: *changes
      contained: true
      technique: "*"
      place: persistence
      any: [{technique: T1611}, {of_host: true}]
      not: [{role: [container-runtime, package-manager]}, {ancestor: {role: package-manager}}]

  - name: container-reached-for-host
    title: A container reached for its host
    severity: high
    tactic: privilege-escalation
    techniques: [T1611]
    outcome: an escape from a container
    reason: "`{command}`, in a container, reaches the host's processes, disk or container runtime"
    when:
      command:
        matches:
          - '^\S*nsenter\s.*((-t|--target)[ =]?1\b|/proc/1/ns/)'
          - '^\S*chroot\s+(/host|/mnt|/rootfs|/proc/1/root)'
          - '^\S*mount\s.*(/dev/([shv]d[a-z]|xvd|nvme|mapper/|dm-)|-t\s+cgroup\s.*\s/(tmp|mnt|dev/shm)/)'
          - '>\s*\S*(release_agent|core_pattern|uevent_helper)\b'
          - 'unix-socket\s+\S*docker\.sock.*/containers/create'
      contained: true
      all: [*unmanaged]
      # Storage drivers and node agents do this as their work, with no shell on either side.
      any: [{command: {matches: '\b(ba|da|z)?sh\b|docker\.sock|^\S+\s+\S+$'}}, {not: {parent: {not: {role: [shell, interpreter, container-runtime]}}}}]

  - name: container-given-host
    title: A container was started with the host's files
    severity: medium
    tactic: privilege-escalation
    techniques: [T1610, T1611]
    outcome: a container with the host's files
    reason: "`{command}` gives a container the host's root folder or its processes"
    when:
      program: [docker, podman, nerdctl, ctr, lxc]
      command: {matches: '(-v|--volume)[ =]/:/\S*|(source|src)=/[ ,]|--privileged.*--pid[ =]host|--pid[ =]host.*--privileged'}
      not: {command: {matches: '/:/[^\s:]*:ro'}}
    escalate: {to: high, when: [*exposed, {contained: true}, {command: {matches: '\bchroot\b|\bnsenter\b'}}]}
