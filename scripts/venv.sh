# Sourced by the other scripts. `use_venv [EXTRAS]` installs this checkout into its .venv, unless
# that is up to date, and sets $bin. Written for bash 3.2, which macOS ships.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin

find_python() {
  local name
  for name in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "error: runner needs Python 3.11 or later; put one on PATH, or name it in \$PYTHON" >&2
  return 2
}

use_venv() {
  local python stamp=$root/.venv/installed-${1:-base} wanted
  wanted="$root $(cksum <"$root/pyproject.toml")"
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && "$bin/python" -c '' 2>/dev/null && return
  echo "installing runner into $root/.venv" >&2
  if ! "$bin/python" -m pip --version >/dev/null 2>&1; then
    python=$(find_python) || return
    "$python" -m venv --clear "$root/.venv" || return 3
  fi
  "$bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2 || return 3
  echo "$wanted" >"$stamp"
}
