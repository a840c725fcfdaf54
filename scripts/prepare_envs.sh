#!/usr/bin/env bash
# Builds the environments ref_PR and pr_PR: scripts/prepare_envs.sh PR [--source] [--force] ...
set -euo pipefail
. "$(dirname "$0")/venv.sh"
if command -v runner >/dev/null; then
  exec runner envs prepare "$@"
fi
use_venv
"$bin/runner" envs prepare "$@"
echo "runner is not on PATH yet; to put it there: source $bin/activate" >&2
