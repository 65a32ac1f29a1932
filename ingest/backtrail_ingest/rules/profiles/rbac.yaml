# RBAC: the Role-Based Access Control Protection Profile
#
# A starting point for that profile's audit events, where roles are groups, sudo rules, polkit rules or SELinux users.
# It certifies nothing.
#
# Covers: all that the capp and lspp profiles do; changes to roles, to who holds them (FMT_SMR.2) and to the labelling
#   policy, which raise an alert; taking a role, as a change of user, group or capabilities or as a setuid program
#   (FIA_USB.1), and a wrong password given for one; all that a user does as root through such a program, also at a
#   lower level.
# Does not cover: a command that sudo's own rules forbid, beyond the run of sudo; roles kept in a directory service;
#   supplementary groups of a process.
level: full
rules:
  - name: role-definitions
    what:
      file:
        under: [/etc/group, /etc/gshadow, /etc/sudoers, /etc/sudoers.d, /etc/polkit-1, /etc/security/group.conf,
                /etc/selinux, /var/lib/selinux, /etc/smack, /etc/netlabel.rules]
        ops: write
    then: alert
  - name: audit-trail
    what: {file: {under: [/etc/backtrail, /var/lib/backtrail-collector, /etc/audit, /var/log/audit]}}
    then: record
  - name: authentication-data
    what: {file: {under: [/etc/shadow, /etc/gshadow, /etc/security/opasswd, /etc/sudoers, /etc/sudoers.d]}}
    then: record
  - name: taking-a-role
    what: {exec_setuid: any}
    then: record
  - name: acting-in-a-role
    who: {any: [{euid: 0, not: {uid: 0}}, {child_of: [/usr/bin/sudo, /usr/bin/su, /usr/bin/doas]}]}
    then: record
