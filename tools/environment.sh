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
