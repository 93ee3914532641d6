#!/usr/bin/env bash
# Assembles the image's whole file system. It is apart from the Dockerfile so that
# a test can run the binary in the same root without a container runtime.
set -euo pipefail
umask 022

if (($# != 2)); then
  echo "usage: $0 BINARY OUTPUT_FOLDER" >&2
  exit 2
fi
binary=$1 root=$2

install -D -m 755 "$binary" "$root/bin/reseat"
# Upstream's chart runs this path.
ln -sf reseat "$root/bin/descheduler"

# The loader and the shared libraries. From 2.34, glibc resolves names without plugins.
libraries=$(ldd "$binary")
if grep 'not found' <<<"$libraries" >&2; then
  exit 1
fi
sed -nE 's|^(.* => \|\s+)(/.*) \(0x[0-9a-f]+\)$|\2|p' <<<"$libraries" | while read -r library; do
  install -D -m 755 "$library" "$root$library"
done

install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/reseat/LICENSE"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
echo 'reseat:x:1000:1000::/:/sbin/nologin' >"$root/etc/passwd"
echo 'reseat:x:1000:' >"$root/etc/group"
