#!/usr/bin/env bash
# Checks the GPU path on real hardware, with the CUDA PyTorch of python3:
#   scripts/gpu_check.sh [tests|timing|peers|sweep|model]... [options of the benchmarks]
# A part that takes ten minutes has failed. It needs no network if python3 or this checkout's .venv
# has runner's dependencies.
set -euo pipefail
. "$(dirname "$0")/venv.sh"
cd "$root"
parts=
while [[ ${1:-} =~ ^(tests|timing|peers|sweep|model)$ ]]; do
  parts+=" $1"
  shift
done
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
for part in ${parts:-tests timing peers sweep model}; do
  case $part in
    tests) command=(pytest -m gpu tests/gpu) ;;
    timing) command=(benchmarks gpu_operators gpu_false_alarms gpu_power "$@") ;;
    peers) command=(benchmarks gpu_agreement gpu_cost "$@") ;;
    *) command=(benchmarks "gpu_$part" "$@") ;;
  esac
  began=$SECONDS outcome=passed
  timeout 590 "$python" -m "${command[@]}" || { status=1 outcome=FAILED; }
  echo "gpu_check $part: $outcome in $((SECONDS - began)) s"
done
echo "gpu_check: $([ $status = 0 ] && echo passed || echo FAILED) in $SECONDS s"
exit $status
