#!/bin/sh
# Unpack the distribution's kernel and its sound modules into the given folder, without installing them.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
release=$(apt-cache depends linux-image-amd64 linux-image-generic | grep -om1 'linux-image-[0-9].*')
release=${release#linux-image-}
# Ubuntu keeps the modules in packages of their own.
packages=$(apt-cache pkgnames linux- | grep -xE "linux-(image|modules|modules-extra)-$release")
# shellcheck disable=SC2086 # a list of words
(cd "$folder" && apt-get download -qq $packages)
for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder/root"; done

mkdir -p "$1/lib/modules/$release"
cp -R "$(find "$folder/root" -type d -path "*/modules/$release/kernel/sound")" "$1/lib/modules/$release"
/sbin/depmod --basedir "$1" "$release" 2>/dev/null # it misses the lists of built-in modules
cp "$folder"/root/boot/vmlinuz* "$1/vmlinuz"
