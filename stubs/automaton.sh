#!/bin/sh
# Written by `automaton install`, which also rewrites it. Keys do not belong here, but in the home's `env` file.
$variables
cd / || exit
if [ "$${1:-}" = doctor ]; then
    $python -P -m automaton doctor --all --json >$diagnosis.part 2>$diagnosis.err </dev/null
    command -p mv -f $diagnosis.part $diagnosis
    exit
fi
log=$log
command -p mkdir -p "$${log%/*}"
if [ -f "$$log" ] && [ "$$(command -p wc -c <"$$log")" -gt $log_limit ]; then command -p mv -f "$$log" "$$log.1"; fi
exec $python -P -m automaton $poll >>"$$log" 2>&1 </dev/null
