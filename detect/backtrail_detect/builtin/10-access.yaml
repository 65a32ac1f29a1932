  - name: server-started-shell
    title: A server started a shell
    severity: medium
    tactic: initial-access
    techniques: [T1505.003, T1190]
    outcome: a shell
    reason: "The shell `{command}` was started by {starter}"
    when:
      all: [&first_shell_of_a_server {role: shell, origin: server, exposed: true, not: {ancestor: *shell}}]
      not:
        - {script: {matches: '^(/usr)?/s?bin/[^/]+$'}} # an installed program that happens to be a script
        - &only_helpers
          commands:
            matches: '^((cd|exec|export|test|\[|sendmail\S*|procmail|convert|magick|identify|gs|ffmpeg|ffprobe|pdf\w+|wkhtmlto\w+|exiftool|unoconv|soffice|libreoffice|clamd?scan|jpegoptim|optipng|pngquant|cwebp|tesseract|rotatelogs|cronolog|stty|tput|df|du|uptime|nproc|getconf|locale|ldconfig)(; |$))+$'
    escalate: {to: high, when: {reads_commands: true}}

  - name: server-started-helper
    title: A server ran a usual helper through a shell
    severity: info
    tactic: execution
    techniques: [T1059.004]
    reason: "The shell `{command}` was started by {starter}"
    when: {all: [*first_shell_of_a_server, *only_helpers]}

  - name: command-injected
    title: A command was slipped in behind a service's own
    severity: high
    tactic: initial-access
    techniques: [T1190, T1059.004]
    outcome: a command injection
    reason: "{starter} started `{command}`, in which an intruder's usual first command follows another"
    when:
      command: {matches: '[;&|\n]\s*(id|whoami|cat /etc/passwd)\s*($|[;&|#])'}
      all: [*shell, *unmanaged]
      origin: [server, service, unknown]
      uid: "*"
      not: [{ancestor: *shell}, {commands: {matches: '^(cd|echo|export|pwd|date|uname|hostname|id|whoami|cat|\.|source)(;|$)'}}]

  - name: server-explored-by-hand
    title: A server ran the commands of someone looking around
    severity: high
    tactic: execution
    techniques: [T1505.003, T1083]
    outcome: a web shell
    reason: "One exploring command after another ran on behalf of {starter}"
    when:
      role: shell
      exposed: true
      commands: {matches: '^((cd|echo|pwd); )*(ls|pwd|cat|uname|id|whoami|which|find|env|printenv)(; (cd|echo|pwd))*$'}
      not: {command: {matches: '/(proc|sys)/'}}
    threshold: {distinct: commands, at_least: 4, seconds: 900}

  - name: server-wrote-page
    title: A page of server-side code was dropped
    severity: medium
    tactic: persistence
    techniques: [T1505.003]
    outcome: a web shell
    reason: "{program} wrote {path}, which a web server would run"
    when:
      event: *changes
      path: {matches: '(?i)\.(php\d?|phtml|phar|jspx?|aspx?|cgi)$'}
      any: [{daemon: server}, {origin: server}]
      all: [*unmanaged]
      not: {path: {matches: '(?i)cache|compiled|/templates_c/|/views/|/upgrade/|/vendor/|/work/|/twig/|^/tmp/'}}
    escalate:
      to: high
      when: [*exposed, {path: {matches: '(?i)/(uploads?|images?|media|files|attachments)/'}, not: {path: "*/index.php"}}]

  - name: server-looked-up-code
    title: A Java server called out to a directory service
    severity: medium
    tactic: initial-access
    techniques: [T1190]
    outcome: a JNDI look-up
    reason: "{program} connected to {target}, on a port that exploits of JNDI use"
    when: {event: connect, port: 1389, program: java}

  - name: command-in-request
    title: A web request carried a shell command
    severity: medium
    tactic: execution
    techniques: [T1505.003]
    outcome: a command in a request
    reason: "{address} asked for `{request}`, and the server answered"
    when:
      event: accept
      all:
        - &web_shell_request
          request:
            matches:
              - '(?i)\.(php\d?|phtml|jspx?|aspx?|cgi)\?(.*&)?((cmd|command|exec|c|x)=|.*[;|`]\s*)(id|pwd|ls|hostname|ifconfig)($|[;|&]| HTTP/)'
              - '(?i)\.(php\d?|phtml|jspx?|aspx?|cgi)\?(.*[=;|`]\s*)?(whoami\b|(uname|ls|ps|nc|wget|curl|bash|python3?|chmod) -|(cat|ls|cd) /|(wget|curl) http)'
              - '(?i)/uploads?/[^? ]*\.(php\d?|phtml|jspx?)\?'
          status: 200

  - name: web-shell-session
    title: A client sent one command after another to a page
    severity: high
    tactic: persistence
    techniques: [T1505.003]
    outcome: a web shell
    reason: "{address} sent commands to a page that answered each"
    when: {event: accept, all: [*web_shell_request], not: {request: {matches: '^\S+ /(index|search)\.php'}}}
    threshold: {distinct: request, at_least: 4, seconds: 1800, by: address}

  - name: exploit-request
    title: A web request had the marks of an exploit
    severity: low
    supporting: true
    tactic: initial-access
    techniques: [T1190]
    outcome: an exploit
    reason: "{address} asked for `{request}`"
    when:
      event: accept
      request: {matches: '(?i)\$\{jndi:|(\.\./){3}|/etc/passwd|php://(input|filter)|union\s+(all\s+)?select|\(\)\s*\{\s*:;|<\?php|class\.module\.classLoader'}

  - name: login-after-failures
    title: A login followed many failures
    severity: medium
    tactic: initial-access
    techniques: [T1110.001, T1078]
    outcome: a guessed password
    reason: "{address} logged in as {account} after {failures} failures within an hour"
    when: {event: login, address: "*", failures: {at_least: 5}}
    escalate: {to: high, when: {failures: {at_least: 8}, not: {auth_method: "*key*"}}}

  - name: password-guessing
    title: Passwords were being guessed
    severity: low
    tactic: credential-access
    techniques: [T1110]
    reason: "A login from {address} failed"
    when: {event: login_failed, address: "*"}
    threshold: {distinct: time, at_least: 20, seconds: 600, by: address}

  - name: hop-to-another-host
    title: A session went on to another host
    severity: low
    supporting: true
    tactic: lateral-movement
    techniques: [T1021.004]
    outcome: a hop to another host
    reason: "`{command}` connected to {target}"
    when:
      - {event: connect, role: remote-shell, protocol: tcp, not: {port: [53, 88, 389, 636]}}
      - {event: connect, port: 22, all: [*not_a_daemon]}
    escalate:
      to: high
      when: {exposed: true, any: [{ancestor: *commands_from_input}, {not: {ancestor: [{program: [git, rsync, scp, sftp, "pg*", "check_*"]}, {script: "*"}]}}]}
