#!/usr/bin/env bash
# Installs this revision of runner for the GitHub Actions, once in a job and apart from the project.
set -euo pipefail
tool=$RUNNER_TEMP/runner-tool
if [ ! -x "$tool/bin/runner" ]; then
  python3 -I -m venv "$tool"
  "$tool/bin/python" -I -m pip install --quiet "$(cd "$(dirname "$0")/.." && pwd)"
fi
