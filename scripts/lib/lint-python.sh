#!/usr/bin/env bash
# lint-python.sh FILE...: ruff on all of them, and mypy on those that are not tests. Run from the checkout's root.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/common.sh"

# Debian has no ruff, so it is the user's own, or conda-forge's.
PATH=$cache/ruff/bin:$PATH
if ! ruff --version &>/dev/null; then
    command -v micromamba >/dev/null || die "ruff is missing, and Debian has none; run: pipx install ruff"
    say "Fetching from conda-forge: ruff"
    micromamba create --yes --quiet --prefix "$cache/ruff" --channel conda-forge 'ruff=0.16' >&2
fi

status=0
export RUFF_CACHE_DIR=$build/ruff
ruff check --quiet "$@" || status=1
ruff format --quiet --diff "$@" || status=1

mapfile -t typed < <(printf '%s\n' "$@" | grep -v '^tests/')
((${#typed[@]} == 0)) || /usr/bin/python3 -m mypy --no-error-summary --cache-dir "$build/mypy" "${typed[@]}" || status=1
exit "$status"
