"""Ordinary work: an administrator mistypes a password, looks the host over, and installs tools with curl and sudo."""

from pathlib import Path

from bench.stories.guest.daemons import AUTH_LOG
from bench.stories.guest.logins import Login, try_password
from bench.stories.guest.machine import sh
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.truth import Truth

PASSWORD = "correct-horse"
INSTALLER = """
uname -s; uname -m
mkdir -p ~/.tool/bin
curl -s -o ~/.tool/bin/tool http://get.example/tool
chmod +x ~/.tool/bin/tool
echo 'PATH=$PATH:~/.tool/bin' >>~/.profile
~/.tool/bin/tool --version
"""
COMMANDS = (
    "w; uptime; df -h /tmp; free -m",
    "ps aux | grep shop; sudo ss -ltnp; ip address",
    f"sudo grep -c Failed {AUTH_LOG}; last -n 3",
    "curl -s http://localhost:8080/index.page",
    "curl -s http://get.example/install.sh | sh",
    "curl -sO http://get.example/kubectl; sudo install kubectl /usr/local/bin; rm kubectl; kubectl --version",
    "sudo useradd -m erin; sudo mkdir /home/erin/.ssh",
    "echo 'ssh-ed25519 not-a-real-key' | sudo tee -a /home/erin/.ssh/authorized_keys",
    "sudo cp /etc/ssh/sshd_config /root; sudo sed -i s/PrintMotd/PrintLastLog/ /etc/ssh/sshd_config",
    "sudo /usr/sbin/sshd -t",
    "echo '0 3 * * * /usr/local/bin/kubectl' | crontab -; crontab -l",
    "sudo -u app sh -c 'cd; ls -a'; sudo su -c 'id; ls /root'",
    """curl -s -d '{"text": "done"}' http://chat.example/hook""",
)


def play(stage: Stage) -> Truth:
    site = start_shop_host(stage)
    sh(f"echo deploy:{PASSWORD} | chpasswd -c SHA256")
    for name in "get", "chat":
        stage.world.name(name, stage.address())
    program = Path("/usr/bin/uptime").read_bytes()
    stage.world.files |= {"install.sh": INSTALLER.encode(), "tool": program, "kubectl": program}
    address = stage.address()

    with stage.recording("web1"):
        site.await_visits(30, 60)
        site.calm_down()
        for _ in range(2):
            try_password(address, "deploy@web1", "correct-hose")
        with Login(address, "deploy@web1", PASSWORD) as admin:
            for command in COMMANDS:
                admin.type(command)
    return Truth()
