"""A private Docker engine, and two images for it, made without a registry.

The engine is Debian's, unpacked under the test cache and never installed. It has a network namespace of its
own, no bridge and no firewall rules, so neither it nor its containers can reach a network.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import docker
import pydantic_core
import pytest
from filelock import FileLock

from tests.support.tools import cache_folder

PACKAGES = ("docker.io", "containerd", "runc", "busybox-static")
BUSYBOX_IMAGE, PYTHON_IMAGE = "harnessgit-test/busybox:local", "harnessgit-test/python:local"


class NoEngine(Exception):
    pass


@pytest.fixture(scope="session")
def docker_engine():
    """The `unix://` URL of an engine that holds BUSYBOX_IMAGE and PYTHON_IMAGE. See client_variables."""
    with ExitStack() as stack:
        try:
            url = stack.enter_context(private_engine())
        except NoEngine as reason:
            pytest.skip(f"no Docker engine: {reason}")
        yield url


def client_variables(url):
    """What leads a client to this engine alone, without the user's certificates or registry sign-ins."""
    folder = Path(url.removeprefix("unix://")).parent
    return {"DOCKER_HOST": url, "DOCKER_CONFIG": str(folder), "DOCKER_CERT_PATH": "", "DOCKER_TLS_VERIFY": ""}


@contextmanager
def private_engine():
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("apt-get"):
        raise NoEngine("starting one takes root on Debian or a relative")
    if not shutil.which("unshare"):
        raise NoEngine("the unshare program was not found")
    cache = cache_folder("docker")
    with FileLock(cache / "lock"):
        programs = _unpack(cache)
        archives = {
            BUSYBOX_IMAGE: _archive(cache, programs, False),
            PYTHON_IMAGE: _archive(cache, programs, True),
        }
    with ExitStack() as stack:
        # Not under pytest's folder, whose path is too long for a socket.
        state = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="dk", ignore_cleanup_errors=True))
        )
        stack.callback(_remove_cgroups, state.name)
        path = f"{programs}/usr/sbin:{programs}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        log = stack.enter_context((state / "log").open("wb"))
        servers = []
        for command in _commands(state):
            servers.append(subprocess.Popen(command, env={"PATH": path}, stdout=log, stderr=log))
            stack.callback(_stop, servers[-1])
        url = f"unix://{state}/docker.sock"
        (state / "config.json").write_text("{}")  # the client's
        api = stack.enter_context(_connect(url, servers, state / "log"))
        for name, archive in archives.items():
            repository, tag = name.split(":")
            api.import_image_from_file(str(archive), repository, tag, ["ENV PATH=/usr/local/bin:/bin"])
        yield url


def _commands(state):
    # With a containerd of its own, the engine does not attach to one that the machine may run.
    (state / "containerd.toml").write_text(
        f'version = 2\nroot = "{state}/containerd"\nstate = "{state}/containerd-state"\n'
        'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", '
        '"io.containerd.snapshotter.v1.aufs"]\n'
        f'grpc.address = "{state}/containerd.sock"\n'
    )
    settings = {
        "hosts": [f"unix://{state}/docker.sock"],
        "group": "root",
        "containerd": f"{state}/containerd.sock",
        "data-root": f"{state}/data",
        "exec-root": f"{state}/exec",
        "pidfile": f"{state}/pid",
        "deprecated-key-path": f"{state}/key.json",
        "bridge": "none",
        "cgroup-parent": f"harnessgit-{state.name}",  # relative, so containers stay within our own limits
        **dict.fromkeys(("iptables", "ip6tables", "ip-forward", "ip-masq"), False),
    }
    (state / "daemon.json").write_text(json.dumps(settings))
    return (
        ["containerd", "--config", state / "containerd.toml"],
        # An engine without a bridge deletes any docker0 that it can see, which would be the user's own.
        ["unshare", "--net", "dockerd", "--config-file", state / "daemon.json"],
    )


def _connect(url, servers, log):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline and all(server.poll() is None for server in servers):
        with suppress(docker.errors.DockerException):
            return docker.APIClient(base_url=url)
        time.sleep(0.2)
    raise NoEngine(f"it did not start: {log.read_text(errors='replace')[-600:]}")


def _stop(server):
    server.terminate()
    try:
        server.wait(30)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


def _remove_cgroups(name):
    for group in list(Path("/sys/fs/cgroup").glob(f"**/harnessgit-{name}")):
        with suppress(OSError):
            group.rmdir()


def _unpack(cache):
    programs = cache / "programs"
    if programs.exists():
        return programs
    with tempfile.TemporaryDirectory(dir=cache) as folder:

        def run(*command):
            return subprocess.run(command, cwd=folder, capture_output=True, text=True)

        if run("apt-get", "download", *PACKAGES).returncode:
            run("apt-get", "update")
            if (done := run("apt-get", "download", *PACKAGES)).returncode:
                raise NoEngine(f"its packages did not download: {done.stderr[-300:]}")
        for package in Path(folder).glob("*.deb"):
            run("dpkg", "-x", package, "programs").check_returncode()
        Path(folder, "programs").rename(programs)
    return programs


def _archive(cache, programs, with_python):
    """A root file system of busybox, and if asked this machine's Python, without its packages."""
    archive = cache / (f"python-{sysconfig.get_python_version()}.tar" if with_python else "busybox.tar")
    if archive.exists():
        return archive
    busybox = next(programs.glob("**/bin/busybox"))
    with tarfile.open(partial := archive.with_suffix(".partial"), "w", dereference=True) as tar:
        tar.add(busybox, "bin/busybox")
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            _add_link(tar, f"bin/{applet}", "busybox")
        if with_python:
            _add_python(tar)
    return partial.rename(archive)


def _add_python(tar):
    python, library = Path(sys.executable).resolve(), Path(os.__file__).parent
    tar.add(python, "usr/local/bin/python3")
    _add_link(tar, "usr/local/bin/python", "python3")

    def wanted(member):
        unwanted = {"site-packages", "test", "idlelib", "ensurepip"}
        skip = not unwanted.isdisjoint(member.name.split("/")) or member.name.endswith(
            (".a", "-1.pyc", "-2.pyc")
        )
        return None if skip else member

    tar.add(library, f"usr/local/lib/{library.name}", filter=wanted)
    # The SDKs are mounted from outside, and their compiled parts need libraries too.
    compiled = [*library.glob("lib-dynload/*.so"), *Path(pydantic_core.__file__).parent.glob("*.so")]
    listing = subprocess.run(["ldd", python, *compiled], capture_output=True, text=True)
    for path in {word for word in listing.stdout.split() if word.startswith("/") and not word.endswith(":")}:
        name = Path(path).name
        tar.add(path, path.lstrip("/") if name.startswith("ld-") else f"lib/{name}")


def _add_link(tar, name, target):
    link = tarfile.TarInfo(name)
    link.type, link.linkname = tarfile.SYMTYPE, target
    tar.addfile(link)
