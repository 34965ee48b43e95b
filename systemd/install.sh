#!/bin/sh
# Installs enose-edge as a service, or upgrades it.
#
# The new release is built and its kernels compiled beside the old one, which keeps running. Then
# the state is backed up, and only then is the link /opt/enose/current moved. A failure before
# that point leaves the service as it was.
set -eu
umask 022

usage() {
    cat <<END
Usage: sudo $0 [--wheels DIR] [--python PROGRAM] [--root DIR]

  --wheels DIR      install from this folder of wheels, with no internet (default: this checkout)
  --python PROGRAM  Python 3.11 or newer (default: python3)
  --root DIR        install under DIR, and leave this machine's users and services alone
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

here=$(dirname "$(realpath "$0")")
wheels='' python=python3 root=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --wheels) wheels=$(realpath -e "${2:?needs a folder}") ;;
    --python) python=${2:?needs a program} ;;
    --root) root=$(realpath -e "${2:?needs a folder}") ;;
    *) usage >&2 && exit 2 ;;
    esac
    shift 2
done

[ "$(id -u)" = 0 ] || fail "run it as root, with sudo"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) or sys.maxsize < 2**32)' ||
    fail "it needs Python 3.11 or newer on a 64-bit OS: Numba has no 32-bit Arm wheel"

home=$root/opt/enose
mkdir -p "$home" "$root/etc"
exec 9<"$home"
flock -n 9 || fail "another installation is running"
stamp=$(date -u +%Y%m%dT%H%M%SZ)
release=$(mktemp -d "$home/release-$stamp-XXXX")
previous=$(readlink "$home/current" || true)
trap 'rm -rf "$release"' EXIT
trap 'exit 1' HUP INT TERM

make_user() {
    install -D -m 644 "$here/enose.sysusers" "$root/etc/sysusers.d/enose.conf"
    systemd-sysusers --root="$root/" "$root/etc/sysusers.d/enose.conf"
    owner=$(awk -F: '$1 == "enose" { print $3 ":" $4 }' "$root/etc/passwd")
    for folder in lib/enose cache/enose backups/enose; do
        install -d -m 750 -o "${owner%:*}" -g "${owner#*:}" "$root/var/$folder"
    done
}

# Never as root: the state and the kernel cache are the service's to write.
as_enose() (
    cd /
    NUMBA_CACHE_DIR=$root/var/cache/enose \
        setpriv --reuid "${owner%:*}" --regid "${owner#*:}" --clear-groups "$@"
)

build_release() {
    chmod 755 "$release"
    "$python" -m venv "$release" || fail "cannot make an environment; install python3-venv"
    if [ -n "$wheels" ]; then
        set -- --no-index --find-links "$wheels" enose-edge
    else
        set -- "$here/.."
    fi
    "$release/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "Compiling the kernels, which can take minutes on a small board."
    as_enose "$release/bin/enose" run --warm-up
}

back_up() {
    for state in "$root"/var/lib/enose "$root"/var/lib/enose-*; do
        [ -n "$previous" ] && [ -e "$state/state.db" ] || continue
        backup=$root/var/backups/enose/${state##*/}-${release##*/release-}.backup
        as_enose "$home/current/bin/enose" export "$backup" --state-dir "$state" ||
            fail "cannot back up $state, so nothing was upgraded"
    done
}

install_files() {
    units=$root/etc/systemd/system
    for unit in enose.service enose@.service; do
        install -D -m 644 "$here/$unit" "$units/$unit"
        rm -f "$units/$unit.d/back-off.conf" # installed by version 0.1.0
    done
    [ -d "$root/etc/credstore" ] || install -d -m 700 "$root/etc/credstore"
    install -D -m 644 "$here/70-enose.rules" "$root/etc/udev/rules.d/70-enose.rules"
    [ -e "$root/etc/enose/enose.toml" ] ||
        install -D -m 644 "$here/enose.toml" "$root/etc/enose/enose.toml"
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$home/current/bin/enose" "$root/usr/local/bin/enose"
}

# The release before this one is kept, to go back to.
switch_release() {
    sync -f "$release"
    ln -sfn "${release##*/}" "$home/next"
    trap - EXIT
    mv -T "$home/next" "$home/current"
    for old in "$home"/release-*; do
        [ "$old" = "$release" ] || [ "${old##*/}" = "$previous" ] || rm -rf "$old"
    done
}

make_user
build_release
back_up
install_files
switch_release
if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    udevadm control --reload || echo "The udev rule will apply from the next boot."
    systemctl daemon-reload
    systemctl try-restart enose.service 'enose@*.service'
fi

if [ -n "$previous" ]; then
    echo "Upgraded. The release before is kept as $home/$previous."
else
    echo "Installed. Edit $root/etc/enose/enose.toml (\`enose doctor\` helps), then run:"
    echo "  sudo systemctl enable --now enose"
fi
