"""Installs each package outside the checkout, and checks what is in packaging/."""

import gzip
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from harness import BUILD, OWN_PID_NAMESPACE, PROGRAM, ROOT, TARGETS, Stacks, run
from interpreters import VERSIONS
from profile_server import ProfileServer, all_stacks, stored_windows, under

PACKAGING = ROOT / "packaging"
UNIT = PACKAGING / "pybpfprof-agent.service"
JOB = [sys.executable, TARGETS / "two_jobs.py"]
SHARED_FILES = [
    "share/man/man1/pybpfprof.1.gz",
    "share/bash-completion/completions/pybpfprof",
    "share/doc/pybpfprof/NOTICES.md",
    "share/doc/pybpfprof/notices/libdw-dev",
    "share/doc/pybpfprof/notices/LGPL-3",
]


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_prefix(prefix, folder):
    assert [name for name in SHARED_FILES if not (prefix / name).is_file()] == []
    path = f"{prefix}/bin:/usr/bin:/bin"
    call("pybpfprof", "-o", "out.folded", "--", *JOB, 0.1, cwd=folder, env={"PATH": path})
    assert Stacks.read(folder / "out.folded").under("heavy")


def test_cmake_install(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    check_prefix(tmp_path / "prefix", tmp_path)


def test_the_deb_works_in_a_root_that_holds_nothing_else(tmp_path, spawn):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("pybpfprof_*.deb")
    root = tmp_path / "root"
    for folder in ["var/lib/dpkg", "proc", "sys"]:
        (root / folder).mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-script-chrootless"]
    call(*dpkg, "--install", package)
    others = ["lib/systemd/system/pybpfprof-agent.service", "share/zsh/vendor-completions/_pybpfprof"]
    assert [name for name in SHARED_FILES + others if not (root / "usr" / name).is_file()] == []

    job = spawn(*JOB)
    job.stdout.readline()
    enter = 'mount --rbind /proc proc && mount --rbind /sys sys && exec chroot . "$@"'
    record = ["/usr/bin/pybpfprof", "-p", job.pid, "-d", "0.3", "-o", "/out.folded"]
    call("unshare", "--mount", "sh", "-c", enter, "sh", *record, cwd=root)
    assert Stacks.read(root / "out.folded").under("spin")

    call(*dpkg, "--remove", "pybpfprof")
    assert not (root / "usr/bin/pybpfprof").exists() and (root / "etc/pybpfprof/agent.toml").exists()


def test_the_wheel_in_a_new_virtualenv(tmp_path):
    # A copy of the build folder, mounted in its place, spares a second compile and leaves the real one as it is.
    call("cp", "-a", BUILD, tmp_path / "build")
    unity = re.search(r"^CMAKE_UNITY_BUILD:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    settings = [
        f"--config-settings=build-dir={BUILD}",
        f"--config-settings=cmake.define.CMAKE_UNITY_BUILD={unity[1] if unity else 'OFF'}",
    ]
    pip = [sys.executable, "-m", "pip"]
    build = [*pip, "wheel", "--no-build-isolation", "--no-index", "-w", tmp_path, *settings, ROOT]
    call("unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && "$@"', tmp_path / "build", BUILD, *build)
    (wheel,) = tmp_path.glob("pybpfprof-*-py3-none-linux_*.whl")
    assert wheel.name.split("-")[1] == run("--version").stdout.split()[1]

    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    call(*pip, "--python", tmp_path / "venv/bin/python", "install", "--no-index", wheel)
    check_prefix(tmp_path / "venv", tmp_path)


def test_missing_build_dependencies_are_named_together(tmp_path):
    hide = 'for name in event2 protozero; do mount -t tmpfs none /usr/include/$name; done; ! "$@" 2>&1'
    output = call("unshare", "--mount", "sh", "-c", hide, "sh", "cmake", "-S", ROOT, "-B", tmp_path)
    assert "sudo apt-get install libevent-dev libprotozero-dev\n" in output


def test_version_lists_the_pythons():
    assert set(VERSIONS) <= set(re.findall(r"\d\.\d+t?", run("--version").stdout.splitlines()[1]))


@pytest.fixture(scope="module")
def helps():
    names = re.findall(r"^  ([a-z]+) ", run("--help").stdout.split("Subcommands:")[1].split("\n\n")[0], re.MULTILINE)
    assert {"record", "report", "agent"} <= set(names)
    return {name: run(name, "--help").stdout for name in names}


def long_options(help_text):
    return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", help_text, re.MULTILINE))


def test_each_help_has_examples(helps):
    assert [name for name, text in helps.items() if "pybpfprof" not in text.partition("Examples:")[2]] == []


def test_the_man_page_is_sound_and_complete(helps):
    page = gzip.decompress((BUILD / "packaging/pybpfprof.1.gz").read_bytes()).decode()
    assert call("mandoc", "-Tlint", "-Werror", input=page) == ""
    text = re.sub(".\b", "", call("mandoc", "-Tutf8", input=page))
    for name, help_text in helps.items():
        section = re.split(r"\n(?=\S)", text.split(f"\nPYBPFPROF {name.upper()}\n")[1])[0]
        assert long_options(help_text) - {"--help"} <= set(re.findall(r"--[\w-]+", section)), name


def complete_in_bash(folder, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pybpfprof; printf "%s\\n" "${COMPREPLY[@]}"'
    output = call("bash", "-c", script, BUILD / "packaging/pybpfprof", "pybpfprof", *words, cwd=folder)
    return set(output.splitlines())


def test_bash_completes(helps, tmp_path):
    (tmp_path / "a file.pb.gz").touch()
    (tmp_path / "a folder").mkdir()
    assert complete_in_bash(tmp_path, "") == set(helps)
    for name, help_text in helps.items():
        assert complete_in_bash(tmp_path, name, "--") >= long_options(help_text)
    assert complete_in_bash(tmp_path, "--all") == {"--all-python"}
    assert complete_in_bash(tmp_path, "--mode", "=", "w") == {"wall"}
    assert complete_in_bash(tmp_path, "report", "a") == {"a file.pb.gz", "a folder"}
    assert complete_in_bash(tmp_path, "agent", "--output-dir", "a") == {"a folder"}
    assert "mktemp" in complete_in_bash(tmp_path, "record", "--", "mktem")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("ag", "agent"), ("agent --flu", "--flush-timeout="), ("--mode w", "wall"), ("report only", "only.pb.gz")],
)
def test_zsh_completes(tmp_path, typed, completed):
    (tmp_path / "only.pb.gz").touch()
    # Tab completes and then ends the shell, which prints the line as it stands.
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({BUILD}/packaging $fpath); autoload compinit; compinit -u -D
        finish() {{ zle complete-word; print -r -- $BUFFER > line; kill -KILL $$ }}
        zle -N finish; bindkey '^I' finish; print ready""")
    script = 'zmodload zsh/zpty; zpty z zsh -d; zpty -r z _ "*ready*"; zpty -w -n z "$1"; zpty -r z >/dev/null; true'
    environment = {"ZDOTDIR": str(tmp_path), "PATH": os.environ["PATH"], "TERM": "vt100"}
    call("zsh", "-fc", script, "zsh", f"pybpfprof {typed}\t", cwd=tmp_path, env=environment)
    assert (tmp_path / "line").read_text().split()[-1] == completed


def unit_values(key):
    return re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)


def test_systemd_accepts_the_unit_and_rates_it_safe(tmp_path):
    copy = tmp_path / UNIT.name
    copy.write_text(UNIT.read_text().replace("/usr/bin/pybpfprof", str(PROGRAM)))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", copy], capture_output=True, text=True, check=True)
    assert UNIT.name not in result.stderr
    call("systemd-analyze", "security", "--offline=yes", "--threshold=25", copy)


def test_the_manifest_and_the_dockerfile_pass_their_validators():
    documents = {item["kind"]: item for item in yaml.safe_load_all((PACKAGING / "daemonset.yaml").read_text())}
    for document in documents.values():
        kubernetes_validate.validate(document, kubernetes_validate.utils.latest_version(), strict=True)
    (container,) = documents["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    capabilities = [f"CAP_{name}" for name in container["securityContext"]["capabilities"]["add"]]
    for key in ["AmbientCapabilities", "CapabilityBoundingSet"]:
        assert " ".join(unit_values(key)).split() == capabilities
    keys = tomllib.loads(documents["ConfigMap"]["data"]["agent.toml"])
    assert {f"--{key}" for key in keys} <= long_options(run("agent", "--help").stdout)
    call(Path(sys.executable).with_name("hadolint"), PACKAGING / "Dockerfile")


def system_calls(names):
    calls = set()
    for name in names:
        members = call("systemd-analyze", "syscall-filter", name).splitlines()[1:] if name.startswith("@") else None
        calls |= {name} if members is None else system_calls(m.strip() for m in members if m and "#" not in m)
    return calls


def test_the_unit_allows_all_that_the_agent_needs(tmp_path):
    """Runs the packaged settings as the unit would: as nobody, with its capabilities, on a process of root's."""
    is_restricted = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    names = " ".join(unit_values("AmbientCapabilities")[: 2 if is_restricted else 1]).split()
    capabilities = ",".join("+" + name[4:].lower() for name in names)
    nobody = f"setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs --bounding-set=-all,{capabilities}"
    script = f"""
        mount -t tmpfs none /var/lib; mkdir -m 777 /var/lib/pybpfprof
        strace -f -c -U name -o calls {nobody} --inh-caps={capabilities} --ambient-caps={capabilities} "$@" &
        until [ -e /var/lib/pybpfprof/stats.json ] || ! kill -0 $!; do sleep 0.02; done
        OTEL_SERVICE_NAME=shop {shlex.join(map(str, JOB))} 0.3
        kill $(cat /proc/$!/task/$!/children); wait $!; status=$?
        cp -r /var/lib/pybpfprof windows; exit $status"""
    options = ["--interval", "200ms", "--stats", "/var/lib/pybpfprof/stats.json"]
    prefix = [*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"]
    with ProfileServer().listen() as server:
        run("agent", "--config", PACKAGING / "agent.toml", *options, "--otlp", server.url, prefix=prefix, cwd=tmp_path)
    assert under(all_stacks(stored_windows(tmp_path / "windows")), "heavy") > 0
    assert "shop" in {profile.labels["service.name"] for profile in server.profiles("otlp")}

    allowed, barred = (system_calls(value.lstrip("~").split()) for value in unit_values("SystemCallFilter"))
    made = set(re.findall(r"^[a-z0-9_]+$", (tmp_path / "calls").read_text(), re.MULTILINE)) - {"syscall", "total"}
    assert "bpf" in made and made - (allowed - barred) <= {
        "setresuid",
        "setresgid",
        "setgroups",
    }  # Those are setpriv's.


def test_a_sudo_user_from_a_directory_keeps_home_and_groups():
    """Only systemd's NSS module knows this user, and a static program cannot load that."""
    script = """
        mount -t tmpfs none /run; mkdir /run/userdb; cd /run/userdb
        echo '{"userName": "ada", "uid": 50123, "gid": 50123, "homeDirectory": "/home/ada"}' > ada.user
        echo '{"groupName": "lab", "gid": 50124}' > lab.group
        ln -s ada.user 50123.user; ln -s lab.group 50124.group; echo {} > ada:lab.membership
        printf 'passwd: files systemd\\ngroup: files systemd\\n' > nss; mount --bind nss /etc/nsswitch.conf
        SUDO_USER=ada SUDO_UID=50123 SUDO_GID=50123 "$@"
    """
    code = "import os; print(os.environ['HOME'], sorted(os.getgroups()))"
    prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    result = run("-o", "/run/out.folded", "--", "/usr/bin/python3", "-c", code, prefix=prefix)
    assert result.stdout == "/home/ada [50123, 50124]\n"
