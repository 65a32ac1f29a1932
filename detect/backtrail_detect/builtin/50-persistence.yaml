  - name: persistence-scheduled-job
    title: A scheduled job was added
    severity: medium
    tactic: persistence
    techniques: [T1053.003]
    outcome: a cron job
    reason: &persistence_reason "`{command}` changed {path}: {meaning}"
    when:
      event: *changes
      technique: "T1053*"
      all:
        - &by_hand # and not as a package's own file, as a service's own state, or in a tree that is being built or unpacked
          not:
            - role: [package-manager, supervisor, scheduler, login-server, container-runtime]
            - {ancestor: {role: package-manager}, not: {technique: [T1053.003, T1098.004]}}
            - {path: {matches: '(\.(dpkg-\w+|rpm(new|save)|sw[a-p]x?|lock|tmp)|[~+-]|/4913|/tmp\.\w+|/sed\w{6})$'}}
            - {path: {matches: '^/(run|var/run|var/lib/(docker|containers|containerd))/|^/(var/)?tmp/.*/(etc|lib)/'}}
            - {path: {matches: '^/(srv|opt|data|home|media|(var/|mnt/)?backups?)/(.*/)?(etc|lib/systemd|var/spool)/'}, contained: false}
    escalate: &by_an_intruder
      to: high
      when:
        - *exposed
        - {daemon: server, managed: false}
        - &dropped_code {any: [*concealed_code, *code_in_memory]}
        - {ancestor: *dropped_code}
        - {path: {matches: '^/etc/ld\.so\.preload$|^(/usr)?/lib.*/pam_[^/]*\.so$'}, managed: false}
        - {path: {matches: '^/etc/(passwd|shadow|sudoers)$'}, privileged: false, uid: "*", inferred: false}
        - {path: /etc/passwd, role: [shell, interpreter], managed: false}
        - {path: /etc/passwd, program: [tee, cp, dd, cat, curl, wget], managed: false}
        - &suspect_text
          command: {matches: '(?s)(\*\s+\*|@reboot|ExecStart=|>>).*(/dev/(tcp|shm)/|/(var/)?tmp/\.|\b(curl|wget)\b[^;&]*\|\s*\S*sh\b)'}
        - {parent: *suspect_text}

  - name: persistence-service
    title: A service was installed
    severity: medium
    tactic: persistence
    techniques: [T1543.002]
    outcome: a service
    reason: *persistence_reason
    when: {event: *changes, technique: "T1543*", all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-ssh-key
    title: An SSH key was authorised
    severity: medium
    tactic: persistence
    techniques: [T1098.004]
    outcome: an SSH key
    reason: *persistence_reason
    when: {event: *changes, technique: T1098.004, all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-account
    title: An account was added or changed
    severity: medium
    tactic: persistence
    techniques: [T1136.001, T1098]
    outcome: a new or changed account
    reason: *persistence_reason
    when: {event: *changes, technique: T1136.001, all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-sudoers
    title: Someone was given sudo
    severity: medium
    tactic: persistence
    techniques: [T1548.003, T1098]
    outcome: sudo rights
    reason: *persistence_reason
    when: {event: *changes, technique: T1548.003, all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-sign-in
    title: The way that people sign in was changed
    severity: medium
    tactic: persistence
    techniques: [T1556.003]
    outcome: a change to sign-in
    reason: *persistence_reason
    when: {event: *changes, technique: "T1556*", all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-preload
    title: A library was set to load into programs
    severity: medium
    tactic: persistence
    techniques: [T1574.006]
    outcome: a preloaded library
    reason: *persistence_reason
    when: {event: *changes, technique: T1574.006, all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-shell-profile
    title: A shell's start-up file was changed
    severity: low
    tactic: persistence
    techniques: [T1546.004]
    outcome: a changed shell profile
    reason: *persistence_reason
    when: {event: *changes, technique: T1546.004, all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-boot-script
    title: A script was set to run at boot or login
    severity: medium
    tactic: persistence
    techniques: [T1037.004, T1547]
    outcome: a start-up script
    reason: *persistence_reason
    when: {event: *changes, technique: ["T1037*", "T1547*"], all: [*by_hand]}
    escalate: *by_an_intruder

  - name: persistence-hook
    title: A hook was added to a system tool
    severity: low
    tactic: persistence
    techniques: [T1546]
    outcome: a hook
    reason: *persistence_reason
    when: {event: *changes, technique: [T1546, T1546.016, T1546.017], all: [*by_hand]}
    escalate: *by_an_intruder

  - name: system-program-changed
    title: A system program was replaced outside a package
    severity: low
    tactic: persistence
    techniques: [T1554]
    outcome: a replaced system program
    reason: "`{command}` changed {path}"
    when:
      event: *changes
      path: {matches: '^(/usr)?/s?bin/[^/]+$'}
      all: [*unmanaged, *not_a_daemon]
      not: [{path: {matches: '\.(dpkg-\w+|rpm\w+)$|;'}}, {program: [update-alternatives, ln, prelink]}]
    escalate:
      to: high
      when: [*exposed, *dropped_code, {ancestor: *dropped_code}, {path: {matches: '/(sshd?|login|su|sudo|ps|ls|netstat|ss|passwd)$'}}]

  - name: second-root-account
    title: An account was given root's user id
    severity: high
    tactic: persistence
    techniques: [T1136.001]
    outcome: a second root account
    reason: "`{command}` makes another name for root"
    when: {program: [useradd, usermod], command: {matches: '\s(-[a-z]*u|--uid)[ =]?0(\s|$)'}}

  - name: kernel-module-inserted
    title: A kernel module was loaded from outside the system's own
    severity: high
    tactic: persistence
    techniques: [T1547.006, T1014]
    outcome: a kernel module
    reason: "`{command}` loaded code into the kernel from outside /lib/modules"
    when:
      - {program: insmod, arg1: "*", managed: false, not: [{command: "*/lib/modules/*"}, {cwd: "*/lib/modules/*"}, {origin: job, starter: [systemd, init]}]}
      - {event: module, all: [*ad_hoc_program]}
