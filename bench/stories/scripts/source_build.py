"""Ordinary work: a developer downloads a program's source, configures, builds and tests it in /tmp, and installs it."""

from pathlib import Path

from bench.stories.guest.logins import Login
from bench.stories.guest.machine import put, sh
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.truth import Truth

TREE = {
    "configure": """#!/bin/sh
{ uname -m; uname -r; uname -s; hostname; id -un; nproc; gcc --version; } >config.log
echo 'int main(void) { return 0; }' >conftest.c
gcc -o conftest conftest.c && ./conftest && rm -f conftest conftest.c
sed 's|@prefix@|/usr/local|' Makefile.in >Makefile.tmp && mv Makefile.tmp Makefile
""",
    "Makefile.in": """brew: main.o steep.o
\tgcc -o $@ $^
check: brew
\t./brew && echo passed >check.log
install: brew
\tinstall -s brew @prefix@/bin
clean:
\trm -f *.o brew
""",
    "main.c": "int steep(void);\nint main(void) { return steep(); }\n",
    "steep.c": "int steep(void) { return 0; }\n",
}


def play(stage: Stage) -> Truth:
    site = start_shop_host(stage)
    for name, content in TREE.items():
        put(f"/var/cache/brew-1.0/{name}", content, 0o755)
    sh("tar -C /var/cache -czf /var/cache/brew.tgz brew-1.0")
    stage.world.files["brew-1.0.tar.gz"] = Path("/var/cache/brew.tgz").read_bytes()
    stage.world.name("downloads", stage.address())

    with stage.recording("web1"), Login(stage.address(), "deploy@web1") as developer:
        site.await_visits(30, 60)
        site.calm_down()
        for command in (
            "cd /tmp; curl -sO http://downloads.example/brew-1.0.tar.gz; sha256sum brew-1.0.tar.gz",
            "tar xf brew-1.0.tar.gz; cd brew-1.0; git init -q; git add .",
            "./configure",
            "make CC=gcc check",
            "sudo make install",
            "brew; ldd /usr/local/bin/brew",
            "make clean; cd; rm -rf /tmp/brew-1.0*",
        ):
            developer.type(command)
        assert Path("/usr/local/bin/brew").exists()
    return Truth()
