#!/usr/bin/env bash
# Checks the GPU path on real hardware, with the CUDA PyTorch of python3. Needs no network if
# python3 or this checkout's .venv has runner's dependencies. Options go to the benchmarks.
set -euo pipefail
. "$(dirname "$0")/venv.sh"
cd "$root"
RUNNER_GPU_PYTHON=$(python3 -c '
import sys, torch
assert torch.cuda.is_available(), "this PyTorch finds no GPU"
print(sys.executable)') || {
  echo "error: python3 must have a PyTorch that can use a GPU" >&2
  exit 3
}
export RUNNER_GPU_PYTHON
python=python3
if ! python3 -c 'import pytest, rich, scipy, typer, yaml, runner.comparison.comparison' 2>/dev/null; then
  use_venv test
  python=$bin/python
fi
status=0
"$python" -m runner doctor "$RUNNER_GPU_PYTHON" || status=1
"$python" -m pytest -m gpu tests/gpu || status=1
"$python" -m benchmarks gpu "$@" || status=1
echo "gpu_check: $([ $status = 0 ] && echo passed || echo FAILED) in $SECONDS s"
exit $status
