#!/usr/bin/env bash
# Run the kernel tests and a short replay on 64-bit Arm wheels, under Debian's qemu-user.
# This shows that the results are right there. It says nothing of speed.
#
#   benchmarks/aarch64.sh SOURCE.dat TARGET.dat
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 SOURCE.dat TARGET.dat..." >&2; exit 2; }
mapfile -t batches < <(realpath "$@")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Debian's Arm Python, unpacked into the scratch folder. Nothing is installed on this machine.
mkdir -p "$work"/{lists,cache/archives}/partial
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
  -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$work/lists"
  -o Dir::State::status="$work/status" -o Dir::Cache="$work/cache")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends -y python3 libstdc++6 >/dev/null
for package in "$work"/cache/archives/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
[ -e "$work/root/lib" ] || ln -s usr/lib "$work/root/lib"

arm=(qemu-aarch64 -cpu cortex-a72 -L "$work/root" "$work/root/usr/bin/python3")
version=$("${arm[@]}" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
python3 -m pip install --quiet --target "$work/site" --python-version "$version" \
  --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 \
  --platform manylinux2014_aarch64 --only-binary :all: . pytest pytest-timeout hypothesis

unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
export PYTHONPATH="$work/site" NUMBA_CACHE_DIR="$work/kernels" OPENBLAS_NUM_THREADS=1
"${arm[@]}" -c 'import platform; print("Running on", platform.machine())'
"${arm[@]}" -m pytest -q --noconftest --timeout 3600 -p no:cacheprovider \
  tests/calibration/learning/test_woodbury.py
"${arm[@]}" -m edge replay "${batches[@]}"
