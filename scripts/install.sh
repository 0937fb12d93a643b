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

# Usage: need_packages PACKAGE…
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# Fills the virtual environment target/python.
need_python() {
  if ! cmp --silent tests/requirements.txt target/python/requirements.txt; then
    need_packages python3-venv
    /usr/bin/python3 -m venv target/python
    target/python/bin/pip install --quiet --requirement tests/requirements.txt
    cp tests/requirements.txt target/python
  fi
}

need_rust() {
  if ! command -v cargo >/dev/null; then
    echo "Install Rust from https://rustup.rs, and run this again." >&2
    exit 1
  fi
  need_command cc build-essential
}

need_java() {
  # Asking for the release also tells a JDK that is too old.
  javac --release 17 --version >/dev/null 2>&1 || apt_install default-jdk-headless
  if ! javac --release 17 --version >/dev/null 2>&1; then
    echo "Put JDK 17 or newer first on the PATH, and run this again." >&2
    exit 1
  fi
  need_command mvn maven
}

# Builds the release binary and exports its path, unless TOWLINE_BINARY already names one.
need_towline() {
  if [[ -z ${TOWLINE_BINARY:-} ]]; then
    need_rust
    cargo build --release --locked
    TOWLINE_BINARY=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/release/towline
  fi
  export TOWLINE_BINARY
}
