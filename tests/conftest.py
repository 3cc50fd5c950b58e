import subprocess

import pytest
from interpreters import VERSIONS, find_python


@pytest.fixture(params=VERSIONS)
def version(request):
    """Each supported version in turn. Narrow it with @pytest.mark.parametrize("version", [...])."""
    return request.param


@pytest.fixture
def python(version):
    return find_python(version)


@pytest.fixture
def spawn():
    """Starts processes with piped text streams, and ends them after the test."""
    started = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        started.append(subprocess.Popen([str(part) for part in command], **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
