#!/bin/sh
# Builds the .deb, the .rpm and the tarball into build/package.
set -eu
cd "$(dirname "$0")/.."
umask 022

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dmbpf
sysroot=$cache/sysroot2.28/x86_64-conda-linux-gnu/sysroot
if [ ! -d "$sysroot" ]; then
  echo "package: glibc 2.28 to link against is missing; with micromamba on PATH, \`make package\` installs it" >&2
  exit 1
fi

out=build/package root=build/package/root
dmbpf=$root/bin/dmbpf
rm -rf $out
# Debian's gcc looks in the host's folders before the sysroot's, unless -B and -L say otherwise.
CC="gcc --sysroot=$sysroot -B$sysroot/usr/lib64 -L$sysroot/usr/lib64" make --no-print-directory build BINARY=$dmbpf
# The old loader refuses a program that needs a newer glibc.
"$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$sysroot/lib64" $dmbpf --version

put() { install -D -m 644 /dev/stdin "$root/$1"; }
$dmbpf generate man | gzip -9n | put share/man/man1/dmbpf.1.gz
$dmbpf generate bash | put share/bash-completion/completions/dmbpf
$dmbpf generate fish | put share/fish/vendor_completions.d/dmbpf.fish
$dmbpf generate zsh | put share/zsh/vendor-completions/_dmbpf # Debian's place
$dmbpf generate zsh | put share/zsh/site-functions/_dmbpf     # everyone else's
install -D -m 644 -t $root/lib/systemd/system deploy/*.service
install -D -m 644 -t $root/share/doc/dmbpf README.md CHANGELOG.md
install -D -m 644 -t $root/share/doc/dmbpf/docs docs/*

VERSION=$($dmbpf --version | sed -n 's/^dmbpf version v\([^ ]*\).*/\1/p')
export VERSION="${VERSION:?the version comes from git, so build packages in a clone}"
for format in deb rpm; do
  "$cache/bin/nfpm" package --config packaging/nfpm.yaml --packager $format --target $out
done
tar -czf "$out/dmbpf-$VERSION-linux-amd64.tar.gz" --owner 0 --group 0 --sort name -C $root bin lib share
