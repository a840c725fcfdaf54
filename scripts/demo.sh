#!/usr/bin/env bash
# Compares two NumPy releases that really differ. Further options go to `runner e2e`.
set -euo pipefail
. "$(dirname "$0")/venv.sh"
use_venv
exec "$bin/runner" e2e --ref numpy==1.26.4 --new numpy==2.2.6 --exit-zero \
  --op argsort --op sort --op cumsum --cases 90 --max-numel 256K --budget 80s "$@"
