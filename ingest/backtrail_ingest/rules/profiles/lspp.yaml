# LSPP: the Labeled Security Protection Profile
#
# A starting point for that profile's audit events, which add to CAPP's. It certifies nothing.
#
# Covers: all that the capp profile does; every flow between processes, files, pipes and sockets (FDP_IFF.2), and so
#   each import, export and print job (FDP_ITC.1, FDP_ETC.1); opens, execs and changes that a security module refused;
#   the SELinux label of each process and file (FAU_GEN.1), and each change of one (FMT_MSA.1); changes to the labelling
#   policy, which raise an alert.
# Does not cover: what the capp profile does not; the labels of sockets, and those of Smack and AppArmor; connections
#   and signals that a security module refused.
level: full
rules:
  - name: labelling-policy
    what: {file: {under: [/etc/selinux, /var/lib/selinux, /etc/smack, /etc/netlabel.rules], ops: write}}
    then: alert
  - name: trusted-programs
    what: {exec_setuid: any}
    then: record
