# shellcheck shell=bash
# Sourced by the scripts that install what they need.

# Installs Debian packages, or says which are needed and exits.
apt_install() {
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo --non-interactive)
  fi
  if ! command -v apt-get >/dev/null || ! "${as_root[@]}" true 2>/dev/null; then
    echo "Install these Debian packages, or their equivalents, and run this again: $*" >&2
    exit 1
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# Usage: need_command COMMAND PACKAGE
need_command() {
  command -v "$1" >/dev/null || apt_install "$2"
}

need_rust() {
  if ! command -v cargo >/dev/null; then
    echo "Install Rust from https://rustup.rs, and run this again." >&2
    exit 1
  fi
  need_command cc build-essential
}
