"""Takes Stackwell from a clone to a query in a bare Debian 12: by the README, by the image's steps, and by the .deb.

It needs root, debootstrap and Debian's and npm's servers, and checks the last commit. Its roots lie outside the
project. Every command has a mount and a process namespace of its own, so no mount and no process outlives it.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
AUTHORITIES = Path("/usr/local/share/ca-certificates")


def run(*command):
    subprocess.run(list(map(str, command)), check=True, stdin=subprocess.DEVNULL)


def copy(source, destination):
    run("cp", "--archive", "--no-target-directory", source, destination)
    return destination


def inside(root, script, user="0:0", directory="/", mount=None, **variables):
    """Runs a shell script in a root, with none of this machine's environment. `mount` is (source, target)."""
    print(f"\n== {root.name}: {script}", flush=True)
    mounts = [["mount", "-t", "proc", "proc", root / "proc"]]
    if mount:
        mounts.append(["mount", "--bind", "--read-only", mount[0], f"{root}{mount[1]}"])
    variables = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", **variables}
    enter = ["exec", "chroot", f"--userspec={user}", root, "env", "-i", "-C", directory,
             *(f"{name}={value}" for name, value in variables.items()), "sh", "-euc", script]
    run("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec",
        "\n".join(shlex.join(map(str, command)) for command in [*mounts, enter]))


def try_collector(root, command, **how):
    shutil.copy(PROJECT / "tests/deploy/try-collector", root / "opt")
    inside(root, shlex.join(["/opt/try-collector", *command]), **how)


def check_readme(root):
    """Nothing is installed by hand but the two programs that the two commands are."""
    # Behind a proxy that inspects TLS, npm needs the authorities that were added to this machine.
    trust = {}
    if any(AUTHORITIES.glob("*.crt")):
        shutil.copytree(AUTHORITIES, f"{root}{AUTHORITIES}")
        trust = {"NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt"}
    run("git", "clone", "--quiet", "--bare", "--no-hardlinks", PROJECT, root / "srv/stackwell.git")
    inside(root, "apt-get -qq update && apt-get -qq -y install --no-install-recommends git make >/dev/null",
           DEBIAN_FRONTEND="noninteractive")
    inside(root, "git clone file:///srv/stackwell.git /src && make -C /src demo && node --version",
           DEMO_LISTEN="127.0.0.1:0", DEMO_STAY="no", **trust)


def dockerfile_stages():
    """For each stage, its instructions as (KEYWORD, rest)."""
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (PROJECT / "docker/Dockerfile").read_text())
    return [[tuple(line.split(" ", 1)) for line in stage.splitlines()[1:] if line]
            for stage in re.split(r"(?m)^FROM ", text)[1:]]


def check_image(builder, root):
    """The first stage runs where the README's build did, and finds its sources, packages and objects there."""
    first, second = dockerfile_stages()
    assert dict(first)["WORKDIR"] == "/src"
    shutil.rmtree(builder / "src/.git")  # the context has none
    for keyword, rest in first:
        if keyword == "RUN":
            inside(builder, rest, directory="/src")
    for keyword, rest in second:
        if keyword == "RUN":
            source, target, script = re.fullmatch(r"--mount=\S*source=([^,]+),target=(\S+) +(.*)", rest).groups()
            inside(root, script, mount=(f"{builder}{source}", target))
    image = dict(second)
    variables = dict(pair.split("=", 1) for pair in image["ENV"].split())
    try_collector(root, json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"]), user=image["USER"], **variables,
                  HEALTH_CHECK=shlex.join(json.loads(image["HEALTHCHECK"].removeprefix("CMD "))))


def check_package(builder, root):
    install = "apt-get -qq -y install --no-install-recommends --reinstall /mnt/stackwell_*.deb"
    how = {"mount": (builder / "src/build/dist", "/mnt"), "DEBIAN_FRONTEND": "noninteractive"}
    inside(root, f"apt-get -qq update && {install} >/dev/null", **how)
    inside(root, "test -L /etc/systemd/system/multi-user.target.wants/stackwell.service")
    command = re.search(r"(?m)^ExecStart=(.*)", (root / "lib/systemd/system/stackwell.service").read_text())[1]
    try_collector(root, command.split(), user="stackwell:stackwell")

    edit = "'retention = 7d' /etc/stackwell/stackwell.conf"
    inside(root, f"echo {edit.replace(' /', ' >>/')} && {install} && grep -x {edit}", **how)
    inside(root, 'dpkg --purge stackwell && test ! -e /etc/stackwell && test -n "$(ls /var/lib/stackwell)"')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="work in DIR and leave the roots there; DIR/bare is used if it exists")
    kept = parser.parse_args().keep
    if os.geteuid() != 0:
        parser.error("debootstrap and chroot need root")
    with tempfile.TemporaryDirectory(prefix="stackwell-bare-", dir="/var/tmp") as scratch:
        work = kept.resolve() if kept else Path(scratch)
        bare = work / "bare"
        if not bare.exists():
            run("debootstrap", "--variant=minbase", "bookworm", bare)
        builder = copy(bare, work / "readme")
        check_readme(builder)
        check_image(builder, copy(bare, work / "image"))
        check_package(builder, copy(bare, work / "package"))
    print("\nThe README's commands, the image's steps and the package all work.")


if __name__ == "__main__":
    main()
