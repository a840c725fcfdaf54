#!/usr/bin/env bash
# Compares two NumPy releases that really differ. Further options go to `runner e2e`.
set -euo pipefail
. "$(dirname "$0")/venv.sh"
use_venv
if [ -z "${NPY_DISABLE_CPU_FEATURES+set}" ] && grep -qw avx512f /proc/cpuinfo 2>/dev/null; then
  echo "hiding AVX-512 from both sides, since the regression is in NumPy's AVX2 code;" \
    "NPY_DISABLE_CPU_FEATURES= $0 measures this processor as it is" >&2
  export NPY_DISABLE_CPU_FEATURES="AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"
fi
exec "$bin/runner" e2e --ref numpy==1.26.4 --new numpy==2.2.6 --exit-zero \
  --op argsort --op sort --cases 64 --max-numel 256K --budget 3m "$@"
