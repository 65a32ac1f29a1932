  - name: mass-rename
    title: Many files were given one new extension
    severity: medium
    tactic: impact
    techniques: [T1486]
    outcome: mass encryption
    reason: "`{command}` gave many files the extension {suffix}"
    when:
      - event: rename
        all:
          - &odd_suffix
            suffix: {matches: '^\.[^/]+$'}
            not:
              - suffix:
                  matches:
                    - '^\.([\d._T-]+|\d+\.gz|gz|xz|bz2|zst|lz4|zip|br|Z|bak|backup|old|orig|prev|save|disabled|tmp.*|temp|new|part)$'
                    - '^\.(dpkg-.*|rpm.*|done|ok|sent|processed|processing|archived?|failed|complete(d)?|deleted|lock|sha\d*|md5|sig|asc)$'
                    - '(?i)^\.([acdhios]|so|ko|lo|cc|cpp|py[co]?|[jt]s|map|class|txt|log|csv|json|ya?ml|xml|html?|md|conf|jpe?g|png|gif|webp|pdf|mp[34]|tar|deb|sql)$'
              - {managed: true}
              - {role: log-keeper}
      - {event: [create, write], all: [*odd_suffix], replaces_original: true}
    threshold: {distinct: path, at_least: 10, seconds: 120}
    # People and jobs mark files with suffixes of their own, and encrypt backups.
    escalate: {to: critical, when: [*exposed, {not: [*scheduled, {program: [mv, cp, "*rename*"]}, {script: "*rename"}]}]}

  - name: files-locked
    title: Files were given an extension that ransomware uses
    severity: high
    tactic: impact
    techniques: [T1486]
    outcome: mass encryption
    reason: "`{command}` left files with the extension {suffix}"
    when: {event: [rename, create, write], suffix: {matches: '(?i)^\.(locked|lockbit|crypt(ed)?|encrypted|ransom|pwned|wncry)$'}, managed: false}
    threshold: {distinct: path, at_least: 3, seconds: 300}

  - name: mass-encryption
    title: Many files were encrypted one by one
    severity: medium
    tactic: impact
    techniques: [T1486]
    outcome: mass encryption
    reason: "{user} encrypted one file after another"
    when:
      command: {matches: '^\S*(openssl\s+(enc|aes-|chacha|des3|smime -encrypt)|gpg2?\s(.*\s)?(-c|-e|--symmetric|--encrypt)\s|ccencrypt\s|mcrypt\s)'}
      not: [{command: {matches: '\s(-d|--decrypt)\s'}}, {managed: true}]
    threshold: {distinct: command, at_least: 8, seconds: 120}
    escalate: {to: critical, when: *exposed}

  - name: ransom-note
    title: A ransom note was left
    severity: medium
    tactic: impact
    techniques: [T1486, T1491.001]
    outcome: a ransom note
    reason: "`{command}` wrote {path}"
    when:
      event: [create, write]
      path: {matches: '(?i)/[^/]*(ransom|(how|readme|read_me)[^/]*(decrypt|recover|restore|unlock)|(decrypt|recover|restore)[^/]*files|files[^/]*encrypted)[^/]*\.(txt|html?)$'}
      not: [{managed: true}, {role: archiver}, {program: [git, rsync]}]

  - name: miner
    title: A cryptocurrency miner ran
    severity: high
    tactic: impact
    techniques: [T1496]
    outcome: a miner
    reason: "`{command}` has the arguments, the name or the peer of a miner"
    when:
      - command: {matches: '(?i)stratum\d?\+(tcp|ssl|tls)://|--donate-level|--(coin|algo)[= ](monero|xmr|rx/|cryptonight|randomx)|\s-a\s+(rx/0|cryptonight)|\s-o\s+\S+:\d+\s.*-u\s+[48][0-9AB]\w{90}'}
        not: {role: viewer}
      - program: {matches: '(?i)^\.?(xmrig|xmr-stak|minerd|cpuminer|kinsing|kdevtmpfsi)'}
      - event: connect
        domain: {matches: '(?i)(^|\.)(minexmr|supportxmr|moneroocean|nanopool|hashvault|c3pool|2miners|herominers|nicehash|xmrpool)\.'}
      - {event: connect, port: [3333, 5555, 7777, 14433, 14444, 45700], all: [*scratch_code, *remote_peer]}

  - name: system-files-deleted
    title: Many of the system's own files were deleted
    severity: medium
    tactic: impact
    techniques: [T1485]
    outcome: destroyed data
    reason: "`{command}` deleted one system file after another"
    when:
      event: unlink
      path: {matches: '^/(boot|etc|(usr/)?s?bin)/'}
      all: [*unmanaged, *not_a_daemon]
      contained: false
      not: {path: {matches: '(\.(lock|tmp|sw[a-p]x?|\d+)|[~+-])$|^/etc/(ssl/certs|alternatives|letsencrypt|\.git)/'}}
    threshold: {distinct: path, at_least: 50, seconds: 120}
    escalate: {to: high, when: [*exposed, *stray_program]}

  - name: destruction
    title: A disk or a system folder was wiped
    severity: high
    tactic: impact
    techniques: [T1485, T1561]
    outcome: destroyed data
    reason: "`{command}` destroys data wholesale"
    when:
      - {program: rm, command: {matches: '--no-preserve-root|\s-\w*[rR]\w*\s(.*\s)?/(boot|boot/grub2?|boot/efi|etc|home|usr|var|var/log)/?(\s|$)'}, managed: false}
      - program: [dd, shred]
        command: {matches: '(if=/dev/(zero|u?random)\s.*of=|^\S*shred\s(.*\s)?)/dev/([shv]da|xvda|nvme0n1)(\s|$)'}
        all: [*unmanaged]
