"""Recording stand-ins for the schedulers' programs. Each keeps its state in the world's folder."""

import sys

RECORD = '#!/bin/sh\nF="$(dirname "$0")/.."\necho "${0##*/} $*" >> "$F/calls"\n'
PROGRAMS = {
    "crontab": """case $1 in
        -l) [ ! -e "$F/unreadable" ] || { echo "crontab: Permission denied" >&2; exit 1; }
            cat "$F/table" 2>/dev/null || { echo "no crontab for operator" >&2; exit 1; } ;;
        -r) rm "$F/table" ;;
        -) [ ! -e "$F/refusing" ] || { echo "errors in crontab file" >&2; exit 1; }; cat > "$F/table" ;;
    esac""",
    "systemctl": """case $2 in
        enable) touch "$F/loaded-$3" ;; disable) rm "$F/loaded-$3" ;; is-enabled|is-active) [ -e "$F/loaded-$3" ] ;;
    esac""",
    "systemd-run": 'shift 5; env -i "$1" "$(printf %s "$2" | sed "s/[$][$]/$/g")" "$3" >/dev/null 2>&1 &',
    "loginctl": "echo Linger=no",
    "launchctl": f"""case $1 in
        print) [ -e "$F/loaded-${{2##*/}}" ] ;; bootout) rm "$F/loaded-${{2##*/}}" ;;
        bootstrap) [ ! -e "$F/refusing" ] || {{ echo "Bootstrap failed: 125" >&2; exit 125; }}
            case $3 in *doctor.plist) touch "$F/loaded-com.automaton.doctor"
                {sys.executable} -c 'import os, plistlib, sys
argv = plistlib.load(open(sys.argv[1], "rb"))["ProgramArguments"]
os.execve(argv[0], argv, {{}})' "$3" >/dev/null 2>&1 & ;;
            *) touch "$F/loaded-$(basename "$3" .plist)" ;; esac ;;
    esac""",
    "schtasks": """case $1 in
        /create) cp "$5" "$F/loaded-$3" ;; /delete) rm "$F/loaded-$3" ;; /query) cat "$F/loaded-$3" ;; *) exit 1 ;;
    esac""",
}


def stand_in(world, *names):
    world.write({name: f"{RECORD}{PROGRAMS[name]}\n" for name in names or PROGRAMS}, world.bin)


def calls(world):
    """Those since this was last asked."""
    path = world.folder / "calls"
    found = path.read_text().splitlines() if path.exists() else []
    path.write_text("")
    return found


def install(world, *args, code=0):
    return world.json("install", *args, "--no-doctor", code=code)
