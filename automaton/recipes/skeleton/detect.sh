#!/bin/sh
# It runs in a read-only checkout with no network, as: detect.sh --scope range --since SHA
# Print facts, the most important first. A skip costs nothing.
set -eu
changed=$(git diff --name-only "$AUTOMATON_SINCE" "$AUTOMATON_HEAD")
if [ -z "$changed" ]; then
  echo '{"skip": true}'
else
  list=$(printf '%s\n' "$changed" | sed 's/[\\"]/\\&/g; s/.*/"&"/' | paste -s -d , -)
  printf '{"skip": false, "result": {"changed_files": [%s]}, "verifier_context": ""}\n' "$list"
fi
