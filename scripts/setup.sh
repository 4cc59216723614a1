# Sourced by scripts/run and scripts/test. Sets $root, and installs only what is missing.
root=$(cd "$(dirname "$0")/.." && pwd)

fail() { echo "$*" >&2; exit 1; }

# system_install PACKAGE...: asks first on a terminal.
system_install() {
    if command -v apt-get >/dev/null; then line="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $*"
    elif command -v dnf >/dev/null; then line="dnf install -y -q $*"
    elif command -v pacman >/dev/null; then line="pacman -S --needed --noconfirm $*"
    elif command -v zypper >/dev/null; then line="zypper -n install $*"
    elif command -v apk >/dev/null; then line="apk add $*"
    else fail "Install $* with your package manager, then run this again."
    fi
    if [ -t 0 ]; then
        printf 'Install the system packages: %s? [Y/n] ' "$*" >&2
        read -r reply
        case $reply in "" | [Yy]*) ;; *) fail "Nothing was installed. To do it yourself, as root: $line" ;; esac
    else
        echo "Installing the system packages: $*" >&2
    fi
    if [ "$(id -u)" = 0 ]; then sh -c "$line" >&2; else sudo sh -c "$line" >&2; fi
}

# need PROGRAM PACKAGE
need() { command -v "$1" >/dev/null || system_install "$2"; }

# environment LOCK: make .venv hold that lock file's packages and this checkout.
environment() {
    [ "$(uname)" != Linux ] || need bwrap bubblewrap
    stamp="$root/.venv/$1.installed"
    wanted="$root $(cat "$root/$1" "$root/pyproject.toml" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    if ! "$root/.venv/bin/python" -m pip --version >/dev/null 2>&1; then
        for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
            [ -n "$python" ] || fail "automaton needs Python 3.11 or newer."
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -c 'import ensurepip' 2>/dev/null || system_install "$python-venv"
        "$python" -m venv "$root/.venv"
    fi
    echo "Installing Python packages into $root/.venv" >&2
    "$root/.venv/bin/python" -m pip install -q --disable-pip-version-check --require-hashes -r "$root/$1" >&2
    "$root/.venv/bin/python" -m pip install -q --disable-pip-version-check --no-deps -e "$root" >&2
    echo "$wanted" >"$stamp"
}

# outside_tools: the programs that the heavy tests run. Call it in $root.
outside_tools() {
    need npm npm
    need pipx pipx
    need chromium chromium
    need go golang-go
    need rustup rustup
    need cc gcc
    need pg_ctlcluster postgresql
    need socat socat
    need curl curl
    need ssh-keygen openssh-client
    need rg ripgrep
    need crontab cron
    need ip iproute2
    need systemd-analyze systemd
    need dbus-daemon dbus-daemon
    if ! cmp -s tests/tools.json .tools/installed.json; then
        mkdir -p .tools
        cp tests/tools.json .tools/package.json
        npm install --prefix .tools --no-audit --no-fund --loglevel=error
        cp tests/tools.json .tools/installed.json
    fi
    need gh gh
    need git-lfs git-lfs
    if [ ! -x .tools/git/bin/git ] && ! git init -h 2>&1 | grep -q ref-format; then
        command -v micromamba >/dev/null || fail "The reftable test needs git 2.45 or newer, or micromamba to fetch one."
        micromamba create -q -y -p "$root/.tools/git" --override-channels -c conda-forge 'git>=2.45' >&2
    fi
    need openssl openssl
    if [ ! -s .tools/github-openapi.json ]; then  # one file of a package that unpacks to 400 MB
        packed=.tools/$(npm pack --silent --pack-destination .tools @octokit/openapi@24.0.0)
        tar -xzOf "$packed" package/generated/api.github.com.json >.tools/github-openapi.part
        mv .tools/github-openapi.part .tools/github-openapi.json
        rm "$packed"
    fi
}

# with_outside_tools "MARKER and " [ARGS]: run the tests, the heavy ones too. Real agent CLIs and gh get no network but loopback.
with_outside_tools() {
    outside_tools
    only=$1
    shift
    # One more than the cores, since many of these tests wait on a timer.
    workers=$(($(nproc) + 1))
    # pytest exits with 5 where the arguments select nothing, as they may in one of the two halves.
    .venv/bin/pytest -q -n $workers --dist worksteal -m "${only}not agents" "$@" || [ $? = 5 ]
    bwrap --dev-bind / / --unshare-net .venv/bin/pytest -q -n $workers --dist worksteal -m "${only}agents" "$@" || [ $? = 5 ]
}
