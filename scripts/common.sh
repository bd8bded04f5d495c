# shellcheck shell=bash
# Shared by the scripts here and .ci/run, which run from the project's root.

# need PACKAGE=PATH_OR_COMMAND...: installs the Debian packages whose file (a glob) or command is missing.
need() {
  local missing=() pair sudo=()
  for pair in "$@"; do
    command -v "${pair#*=}" >/dev/null || compgen -G "${pair#*=}" >/dev/null || missing+=("${pair%%=*}")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these first: ${missing[*]}" >&2
    return 1
  fi
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -q
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
}

# venv FOLDER REQUIREMENTS: makes the virtual environment, unless it has those requirements already.
venv() {
  cmp -s "$2" "$1/requirements.txt" && return 0
  python3 -c 'import ensurepip' 2>/dev/null || need 'python3-venv=/usr/lib/python3*/ensurepip/__init__.py'
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
  cp "$2" "$1/requirements.txt"
}

# node_modules FOLDER PROJECT: installs the project's locked npm packages in the folder, unless it has those already.
node_modules() {
  cmp -s "$2/package-lock.json" "$1/installed.json" && return 0
  need nodejs=node npm=npm
  mkdir -p "$1"
  cp "$2/package.json" "$2/package-lock.json" "$1"
  npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error
  cp "$2/package-lock.json" "$1/installed.json"
}

# tool CRATE VERSION: makes a cargo subcommand available, installing it under target/ if it is missing.
tool() {
  PATH=$PATH:$PWD/target/tools/bin
  command -v "$1" >/dev/null || cargo install --locked --root target/tools --version "$2" "$1"
}
