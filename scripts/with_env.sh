#!/usr/bin/env bash
# Run a command in the project's virtual environment, which is made and filled on first use.
#   ./scripts/with_env.sh segclust run sample_images/phases.png
#   ./scripts/with_env.sh pytest
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${SEGCLUST_VENV:-$root/.venv}

# The tools for tests are large, so segmenting alone does not wait for them.
extras="[test]"
if [ "${1:-}" = segclust ]; then extras=""; fi

if ! cmp -s "$root/pyproject.toml" "$venv/installed$extras.toml"; then
    echo "Installing segclust$extras into $venv" >&2
    [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --editable "$root$extras" >&2
    cp "$root/pyproject.toml" "$venv/installed$extras.toml"
fi
PATH="$venv/bin:$PATH" exec "$@"
