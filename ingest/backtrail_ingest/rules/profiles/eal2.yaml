# EAL2: a minimal audit of a Common Criteria system
#
# An assurance level names no events, so this is a small set in the spirit of the criteria's "minimum" level of audit.
# It is a starting point, and certifies nothing.
#
# Covers: the start and end of recording; sign-ins and failed ones; refused accesses; every program run, with its user
#   and login; changes of user and capabilities; connections; changes to accounts, to how users sign in, to what is
#   recorded, and of the clock.
# Does not cover: other use of files.
level: vital
rules:
  - name: authentication
    what:
      file:
        under: [/etc/passwd, /etc/shadow, /etc/group, /etc/gshadow, /etc/login.defs, /etc/pam.d, /etc/security,
                /etc/ssh, /etc/sudoers, /etc/sudoers.d]
        ops: write
    then: record
  - name: audit-settings
    what: {file: {under: [/etc/backtrail, /etc/audit], ops: write}}
    then: record
