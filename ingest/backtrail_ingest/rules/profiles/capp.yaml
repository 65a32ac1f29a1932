# CAPP/EAL4: the Controlled Access Protection Profile
#
# A starting point for that profile's audit events. It certifies nothing.
#
# Covers: the start and end of recording (FAU_GEN.1); reading and changing the audit trail and its settings (FAU_SAR.1,
#   FAU_SEL.1); every use of a file, allowed or refused (FDP_ACF.1, FAU_SAR.2); changes of mode, owner and ACL
#   (FMT_MSA.1); use of the authentication data (FMT_MTD.1); sign-ins and failed ones (FIA_UAU.1, FIA_UID.1); the user
#   and login of each process (FIA_USB.1); changes of the clock (FPT_STM.1).
# Does not cover: message queues and semaphores; new passwords that were rejected (FIA_SOS.1); self-tests (FPT_AMT.1).
#
# The two rules about files keep those files recorded if you lower the level.
level: full
rules:
  - name: audit-trail
    what: {file: {under: [/etc/backtrail, /var/lib/backtrail-collector, /etc/audit, /var/log/audit]}}
    then: record
  - name: authentication-data
    what: {file: {under: [/etc/shadow, /etc/gshadow, /etc/security/opasswd, /etc/sudoers, /etc/sudoers.d]}}
    then: record
  - name: trusted-programs
    what: {exec_setuid: any}
    then: record
