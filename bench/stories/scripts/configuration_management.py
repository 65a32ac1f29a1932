"""Ordinary work: Ansible logs in, gathers facts, and as root adds an account, a key, a job and a downloaded program."""

from pathlib import Path

from bench.stories.guest.machine import KEY, put, sh
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.truth import Truth

PLAYBOOK = """
- hosts: all
  become: true
  gather_subset: [min]
  tasks:
    - user: {name: carol}
    - lineinfile: {path: /root/.ssh/authorized_keys, line: ssh-ed25519 not-a-real-key, create: true}
    - cron: {name: load, minute: "7", job: /usr/local/bin/exporter}
    - shell: curl -s -o /usr/local/bin/exporter http://releases.example/exporter && chmod +x /usr/local/bin/exporter
    - command: /usr/local/bin/exporter --version
"""
SETTINGS = f"""
[defaults]
interpreter_python = /usr/bin/python3
private_key_file = {KEY}
remote_user = deploy
[ssh_connection]
ssh_args = -o ControlMaster=auto -o ControlPersist=600 -o UserKnownHostsFile=/dev/null -o BindAddress=ADDRESS
transfer_method = piped
timeout = 600
"""


def play(stage: Stage) -> Truth:
    start_shop_host(stage)
    stage.world.name("releases", stage.address())
    stage.world.files["exporter"] = Path("/usr/bin/uptime").read_bytes()
    put("/run/ansible/site.yml", PLAYBOOK)
    put("/run/ansible/ansible.cfg", SETTINGS.replace("ADDRESS", stage.address()))
    # Ansible needs a /dev/shm that it can write to.
    controller = "mount -t tmpfs tmpfs /dev/shm; HOME=$PWD LC_ALL=C.UTF-8 ansible-playbook -i web1, site.yml 2>&1"

    with stage.recording("web1"):
        sh(f"cd /run/ansible; unshare -m sh -c '{controller}' </dev/null")
    return Truth()
