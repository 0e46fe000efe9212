#!/bin/sh
# Unpack the distribution's kernel for virtual machines to the given path, without installing it.
set -eu
mkdir -p "$(dirname "$1")"
target=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
package=$(apt-cache depends linux-image-cloud-amd64 linux-image-virtual | grep -om1 'linux-image-[0-9].*')
apt-get download -qq "$package"
dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './*/vmlinuz*' >"$target"
