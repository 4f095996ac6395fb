# shellcheck shell=bash
# Finds what Kiln is built, tested and checked with, and installs what is missing.
# The scripts beside this file source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${KILN_BUILD_DIR:-$root/build}
# Shared by all checkouts: the Python environment, the precompiled headers and
# the results of clang-tidy.
cache=${KILN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kiln-dev}
venv=$cache/venv

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
# Prints the comment that opens the running script, and ends it.
usage() { sed -n '2,/^set /s/^# \?//p' "$0" && exit; }

# need_debian PACKAGE... installs those that are not there.
need_debian() {
  local package missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian; the equivalents of these must be installed: $*"
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID)); then
    command -v sudo >/dev/null || die "run as root: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing Debian packages: ${missing[*]}"
  # One unreachable source among several should not stop the installation.
  "${sudo[@]}" apt-get update -qq || say "Some package lists could not be updated"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
    die "could not install ${missing[*]}; LLVM 22 is in Debian 12's security archive"
}

# need_python FILE [PIP OPTION]... installs a file of utils/ into $venv, once.
need_python() {
  local file=$root/utils/$1 stamp
  shift
  stamp=$venv/installed-$(sha256sum <"$file" | cut -c1-16)
  [[ -e $stamp && -x $venv/bin/python ]] && return
  need_debian python3 python3-venv
  mkdir -p "$cache"
  (
    flock 9
    [[ -x $venv/bin/python && -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
    say "Installing Python packages into $venv: $(grep -o '^[^#].*' "$file" | xargs)"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" -r "$file"
    touch "$stamp"
  ) 9>"$cache/venv.lock"
}

is_cuda_13_toolkit() {
  [[ -x $1/bin/ptxas && -x $1/bin/fatbinary && -f $1/include/cuda.h &&
    -f $1/nvvm/libdevice/libdevice.10.bc ]] &&
    [[ $("$1/bin/ptxas" --version) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 13))
}

nvidia_packages() {
  "$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib") + "/nvidia/cu13")'
}

# Sets $cuda to a toolkit's folder. KILN_CUDA=pypi passes over installed toolkits.
need_cuda() {
  local on_path
  if [[ ${KILN_CUDA:-} != pypi ]]; then
    on_path=$(command -v ptxas) && on_path=$(dirname "$(dirname "$(realpath "$on_path")")")
    for cuda in "${KILN_CUDA:-}" "${CUDA_HOME:-}" "${CUDA_PATH:-}" "$on_path" /usr/local/cuda; do
      [[ -n $cuda ]] && is_cuda_13_toolkit "$cuda" && return
      [[ -z ${KILN_CUDA:-} ]] || die "KILN_CUDA=$KILN_CUDA is not a toolkit of CUDA 13 or later"
    done
  fi
  need_python requirements-cuda.txt --no-deps
  cuda=$(nvidia_packages)
}

# Sets $cuobjdump to that program, which has nvdisasm beside it.
need_cuobjdump() {
  cuobjdump=$cuda/bin/cuobjdump
  [[ -x $cuobjdump && -x $cuda/bin/nvdisasm ]] && return
  need_python requirements-inspect.txt --no-deps
  cuobjdump=$(nvidia_packages)/bin/cuobjdump
}
