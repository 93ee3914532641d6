#!/usr/bin/env bash
# Writes the plain manifests from the chart, and the chart's copies of the recipes.
# With --check, only fails if they are out of date.
set -euo pipefail
cd "$(dirname "$0")/.."

case "$*" in
  "" | --check) mode=$* ;;
  *) echo "usage: $0 [--check]" >&2; exit 2 ;;
esac

write() {
  local file=$1 text=$2
  if [[ $mode != --check ]]; then
    echo "$text" >"$file"
  elif ! diff -u "$file" - <<<"$text"; then
    echo "$file is out of date: run deploy/render.sh" >&2
    exit 1
  fi
}

render() {
  local file=deploy/$1 text
  shift
  # Helm's labels would be untrue here, and its blank lines differ between versions.
  text=$(
    echo "# Made from charts/reseat by deploy/render.sh. Set the image before you apply it."
    helm template reseat charts/reseat --namespace kube-system --no-hooks "$@" |
      grep -Ev '^$|^# Source: |^ +(helm\.sh/chart|app\.kubernetes\.io/managed-by): '
  )
  write "$file" "$text"
}

# A chart can read only its own files.
for recipe in policies/*.yaml; do
  write "charts/reseat/files/recipes/${recipe##*/}" "$(
    echo "# Made from $recipe by deploy/render.sh."
    grep -v '^ *#' "$recipe"
  )"
done

render cronjob.yaml
render deployment.yaml \
  --set kind=Deployment,replicas=2,leaderElection.enabled=true,podDisruptionBudget.enabled=true,service.enabled=true
