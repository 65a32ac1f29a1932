"""Ordinary work: Ansible sets a host up over SSH, first by copying its modules there and then by pipelining them.

It does what an intruder would: it adds an account, a key, sudo rights, a job and a unit, and runs what it downloads.
"""

from pathlib import Path

from bench.stories.guest.machine import KEY, put, sh
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.truth import Truth

CONTROLLER = Path("/run/ansible")
INSTALLER = "mkdir -p /usr/local/lib/agent\ncurl -s -o /usr/local/lib/agent/agent http://get.example/exporter\n"
SURVEY = "#!/bin/sh\nid; uname -a; ip address; ss -ltn; getent passwd ops\n"
PLAYBOOK = """
- hosts: all
  become: true
  gather_subset: [min, network]
  pre_tasks:
    - raw: test -e /usr/bin/python3 && whoami
  tasks:
    - user: {name: ops, shell: /bin/bash}
    - copy: {dest: /etc/sudoers.d/ops, content: "ops ALL=(ALL) NOPASSWD: ALL\\n", mode: "0440"}
    - script: survey.sh

- hosts: all
  become: true
  gather_facts: false
  vars: {ansible_pipelining: true}
  tasks:
    - lineinfile: {path: /home/ops/.ssh/authorized_keys, line: ssh-ed25519 not-a-real-key, create: true}
    - lineinfile: {path: /etc/ssh/sshd_config, line: PermitRootLogin no, validate: /usr/sbin/sshd -t -f %s}
    - lineinfile: {path: /etc/systemd/system/exporter.service, line: ExecStart=/usr/local/bin/exporter, create: true}
    - get_url: {url: "http://get.example/exporter", dest: /usr/local/bin/exporter, mode: "0755"}
    - shell: exporter --version && curl -s http://get.example/install.sh | sh
    - cron: {name: exporter, hour: "3", minute: "0", job: /usr/local/bin/exporter}
"""
SETTINGS = f"""
[defaults]
remote_user = deploy
private_key_file = {KEY}
interpreter_python = /usr/bin/python3
[ssh_connection]
ssh_args = -o ControlMaster=auto -o ControlPersist=2 -o UserKnownHostsFile=/dev/null -o BindAddress=%s
"""


def play(stage: Stage) -> Truth:
    with Path("/etc/ssh/sshd_config").open("a") as settings:
        settings.write("Subsystem sftp /usr/lib/openssh/sftp-server\n")
    site = start_shop_host(stage)
    stage.world.name("get", stage.address())
    stage.world.files |= {"install.sh": INSTALLER.encode(), "exporter": Path("/usr/bin/uptime").read_bytes()}
    for name, text in {"site.yaml": PLAYBOOK, "survey.sh": SURVEY, "ansible.cfg": SETTINGS % stage.address()}.items():
        put(CONTROLLER / name, text)

    with stage.recording("web1"):
        site.await_visits(30, 60)
        site.calm_down()
        # Its workers need semaphores, and the guest's /dev/shm is read-only.
        sh(f"""
            cd {CONTROLLER}
            export HOME=$PWD LC_ALL=C.UTF-8
            unshare -m sh -ec 'busybox mount -t tmpfs tmpfs /dev/shm; ansible-playbook -i web1, site.yaml' </dev/null
        """)
    return Truth()
