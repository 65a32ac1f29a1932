# PCI DSS 4.0: the audit events of requirement 10.2.1
#
# A starting point, which certifies nothing. Put your own folders in the rule cardholder-data.
#
# Covers: access to files of cardholder data (10.2.1.1); all that root does (10.2.1.2); access to logs (10.2.1.3);
#   failed sign-ins and refused accesses (10.2.1.4); sign-ins, changes of user, and changes to credentials, which raise
#   an alert (10.2.1.5); the start and end of recording, and changes to its settings (10.2.1.6); creation and deletion of
#   files, system-level ones among them (10.2.1.7); changes of the clock (10.6.3).
# Does not cover: access to rows inside a database; the users and administrators of applications; review and retention
#   of the record.
level: standard
rules:
  - name: cardholder-data
    what: {file: {under: [/srv/cardholder-data]}}
    then: record
  - name: administrators
    who: {euid: 0}
    then: record
  - name: audit-logs
    what: {file: {under: [/var/log, /var/lib/backtrail-collector]}}
    then: record
  - name: credentials
    what: {file: {under: [/etc/passwd, /etc/shadow, /etc/group, /etc/gshadow, /etc/sudoers, /etc/sudoers.d], ops: write}}
    then: alert
  - name: audit-settings
    what: {file: {under: [/etc/backtrail, /etc/audit], ops: write}}
    then: alert
