#!/usr/bin/env bash
# Checks the GPU path on real hardware, with the CUDA PyTorch of python3. docs/gpus.md has the parts.
#   scripts/gpu_check.sh [--out DIR] [PART...]   ends within ten minutes, and says what is left
#   scripts/gpu_check.sh pack [3.N]              beforehand, for a machine with no network
set -euo pipefail
shopt -s extglob
. "$(dirname "$0")/venv.sh"
cd "$root"
wheels=.cache/gpu-wheels site=.cache/gpu-site out=runs/gpu-check
# The most telling first, each with the seconds that must be left for it to begin.
every="tests:60 false_alarms:60 power:60 short_kernels:45 operators:90 model:120 agreement:60 cost:150 sweep:480"

if [ "${1:-}" = pack ]; then
  # A machine with PyTorch has NumPy, and nearly always SciPy. The check needs neither polars nor uv.
  rm -rf $wheels
  python=$(find_python)
  sed -n '/^dependencies/,/^]/s/^ *"\([^"]*\)".*/\1/p' pyproject.toml |
    grep -Ev '^(numpy|scipy|polars|uv)\b' |
    "$python" -m pip download --quiet --only-binary :all: --python-version "${2:-3.12}" \
      --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
      --platform manylinux2010_x86_64 --dest $wheels --requirement /dev/stdin
  echo "copy the checkout with $wheels ($(du -sh $wheels | cut -f1)), and run $0 there"
  exit
fi
if [ "${1:-}" = --out ]; then
  out=$2
  shift 2
fi
for part; do
  [[ " $every" == *" $part:"* ]] || { echo "error: no part $part; there are ${every//:+([0-9])/}" >&2; exit 2; }
done
RUNNER_GPU_PYTHON=$(python3 -c '
import sys, torch
assert torch.cuda.is_available(), "this PyTorch finds no GPU"
print(sys.executable)') || {
  echo "error: python3 must have a PyTorch that can use a GPU" >&2
  exit 3
}
export RUNNER_GPU_PYTHON PYTHONUNBUFFERED=1
unset PYTHONDONTWRITEBYTECODE
python=python3
if [ -d $wheels ]; then
  [ -d $site ] || python3 -m pip install --quiet --no-index --no-deps --target $site $wheels/*.whl
  export PYTHONPATH=$root/$site${PYTHONPATH:+:$PYTHONPATH}
elif ! python3 -c 'import pytest, runner.comparison.comparison, runner.cli' 2>/dev/null; then
  use_venv test
  python=$bin/python
fi

mkdir -p "$out"
results=$out/results.md log=$out/log.txt status=0 left=
"$python" -m runner doctor "$RUNNER_GPU_PYTHON" 2>&1 | tee -a "$results" || status=1
for entry in $every; do
  part=${entry%:*}
  [ $# = 0 ] || [[ " $* " == *" $part "* ]] || continue
  seconds=$((${GPU_CHECK_SECONDS:-570} - SECONDS))
  if [ $seconds -lt "${entry#*:}" ]; then
    left+=" $part"
    continue
  fi
  command=(benchmarks "gpu_$part" --seed 1)
  [ "$part" != tests ] || command=(pytest -v --tb=short -m gpu tests/gpu)
  began=$SECONDS outcome=passed
  timeout $seconds "$python" -m "${command[@]}" 2>>"$log" | tee -a "$results" ||
    { status=1 outcome="FAILED (see $log)"; tail -20 "$log"; }
  echo "gpu_check $part: $outcome in $((SECONDS - began)) s" | tee -a "$results"
done
echo "gpu_check: $([ $status = 0 ] && echo passed || echo FAILED)${left:+ so far; for the rest: $0$left}" |
  tee -a "$results"
exit $status
