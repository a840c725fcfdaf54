#!/usr/bin/env bash
# Runs the tests. With --all first, also the heavy ones: those that are slow, or that install
# PyTorch and conda environments. Further options go to pytest.
set -euo pipefail
. "$(dirname "$0")/venv.sh"
use_venv test
cd "$root"
marks="not heavy and not gpu"
if [ "${1:-}" = --all ]; then
  shift
  marks="not gpu"
fi
# Tests start thousands of processes, each of which would compile all that it imports.
unset PYTHONDONTWRITEBYTECODE
exec "$bin/python" -m pytest -m "$marks" -n auto --maxprocesses 4 --maxschedchunk 1 "$@"
