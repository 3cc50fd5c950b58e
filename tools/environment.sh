# Sourced by the scripts of this folder, from the top of the checkout.
export PYBPFPROF_CACHE="${PYBPFPROF_CACHE:-$HOME/.cache/pybpfprof}"
export PYENV_ROOT="${PYENV_ROOT:-$HOME/.pyenv}"
venv=$PYBPFPROF_CACHE/venv

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo --preserve-env env -u SUDO_UID -u SUDO_GID -u SUDO_USER "PATH=$PATH" "$@"; fi
}

# The arguments are requirements files. Needs python3-venv.
install_python_tools() {
  [ -x "$venv/bin/python" ] || /usr/bin/python3 -m venv "$venv"
  for requirements in "$@"; do "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"; done
  "$venv/bin/python" tools/interpreters.py
}

# The arguments are the folder, and more compiler flags. The tests' own C libraries keep gcc and their fixed flags.
configure_sanitized() {
  cmake -S . -B "$1" -G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_COMPILER=clang++-16 \
    "-DCMAKE_CXX_FLAGS=-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS ${2-}" --log-level WARNING
}
