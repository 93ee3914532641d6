# shellcheck shell=bash
# Source this file to install the programs that the tests run, and to export KUBEBUILDER_ASSETS.

# Whether a folder holds all of these programs.
holds() {
  local folder=$1 program
  for program in "${@:2}"; do
    [[ -x $folder/$program ]] || return 1
  done
}

install_from_conda_forge() {
  local prefix=$1
  shift
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, and is needed to install $*" >&2
    return 1
  fi
  # An interrupted install leaves a folder that micromamba refuses to reuse.
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

install_control_plane() {
  local prefix="${XDG_CACHE_HOME:-$HOME/.cache}/reseat/tools"
  local programs=(etcd kube-apiserver kube-scheduler kube-controller-manager kubectl helm prometheus)
  if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
    holds "$KUBEBUILDER_ASSETS" "${programs[@]}" && return
    echo "$KUBEBUILDER_ASSETS lacks some of ${programs[*]}: using $prefix/bin" >&2
  fi
  KUBEBUILDER_ASSETS=$prefix/bin
  holds "$KUBEBUILDER_ASSETS" "${programs[@]}" ||
    install_from_conda_forge "$prefix" kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm prometheus
}

# Puts on PATH what .ci/packaging runs. The tests need none of it, so it is not called here.
install_linters() {
  local prefix="${XDG_CACHE_HOME:-$HOME/.cache}/reseat/linters"
  holds "$prefix/bin" actionlint cargo-deny || install_from_conda_forge "$prefix" actionlint cargo-deny || return
  export PATH="$prefix/bin:$KUBEBUILDER_ASSETS:$PATH"
}

install_debian_packages() {
  local missing=() as_root=()
  command -v promtool >/dev/null || missing+=(prometheus)
  command -v prometheus-pushgateway >/dev/null || missing+=(prometheus-pushgateway)
  command -v chromium >/dev/null || missing+=(chromium)
  command -v shellcheck >/dev/null || missing+=(shellcheck)
  type -P kill >/dev/null || missing+=(procps)
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "apt-get is missing: install your system's equivalents of ${missing[*]}" >&2
    return 1
  fi
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" bash -eus -- "${missing[@]}" <<'ROOT'
# Debian starts a package's service unless this hook forbids it. One that exists is put back.
hook=/usr/sbin/policy-rc.d
if [[ -e $hook || -L $hook ]]; then
  mv "$hook" "$hook.before-reseat"
  trap 'mv "$hook.before-reseat" "$hook"' EXIT
else
  trap 'rm -f "$hook"' EXIT
fi
printf '#!/bin/sh\nexit 101\n' >"$hook"
chmod +x "$hook"

new_services=()
for package; do
  if [[ $package == prometheus* ]] && ! dpkg --status "$package" &>/dev/null; then
    new_services+=("$package")
  fi
done
apt-get update -qq </dev/null
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" </dev/null
# They would otherwise start at the next boot.
if ((${#new_services[@]})) && [[ -d /run/systemd/system ]]; then
  systemctl disable "${new_services[@]}"
fi
ROOT
}

install_control_plane && export KUBEBUILDER_ASSETS && install_debian_packages
