#!/usr/bin/env bash
# Create .venv with the pinned dependencies and retrodict itself. PYTHON=/path/to/python picks the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."

suitable() { "$1" -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 12))' >/dev/null 2>&1; }

find_python() {
    local version candidate
    if [ -n "${PYTHON:-}" ]; then
        suitable "$PYTHON" && echo "$PYTHON"
        return
    fi
    # The versions that the pins were tested on come first. pyenv's shims hide its inactive versions.
    for version in 3.13 3.12 3.14 3; do
        for candidate in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
            suitable "$candidate" && echo "$candidate" && return
        done
    done
    command -v uv >/dev/null && uv python install 3.13 >&2 && uv python find --no-project 3.13
}

if ! suitable .venv/bin/python; then
    if ! python=$(find_python); then
        echo "retrodict needs Python 3.12 or newer, with its venv module, and none was found." >&2
        echo "Install one ('pyenv install 3.13', 'brew install python@3.13', 'apt install python3.12-venv')" >&2
        echo "and run this again, or name it: make setup PYTHON=/path/to/python" >&2
        exit 1
    fi
    echo "Creating .venv with $("$python" --version)"
    "$python" -m venv --clear .venv
fi

# pip byte-compiles what it installs, which makes `import pymc` several times faster.
echo "Installing the pinned packages"
.venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
