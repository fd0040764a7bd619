#!/bin/sh
# Packs dist/static/ARCH, which `make stage-static-ARCH` has filled, as a Debian package beside it.
# It needs only tar and xz, so packages can be built on any Linux. Make sets VERSION.
#
#   build.sh pack ARCH    write the package and its checksum
#   build.sh name ARCH    print the package's path
set -eu
umask 022

arch=${2:?usage: build.sh pack|name ARCH}
here=$(dirname "$0")
when=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# dpkg must see a later build as an upgrade. A commit's hash has no order, so the commit's time goes before it.
case $VERSION in
v[0-9]*.* | [0-9]*.*) version=${VERSION#v} ;;
*) version=0~$(date -u -d "@$when" +%Y%m%d%H%M%S).$VERSION ;;
esac
version=$(printf %s "$version" | sed 's/-\(alpha\|beta\|rc\)/~\1/; s/[^A-Za-z0-9.~]/+/g')
package=dist/static/slimhub_${version}_$arch.deb
[ "$1" = pack ] || exec echo "$package"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/control"
PREFIX=/usr DESTDIR=$work/data "dist/static/$arch/install.sh" >/dev/null
# postinst copies the settings to /etc once. If the package owned that file, upgrades would stop to ask about it.
mv "$work/data/etc/slimhub" "$work/data/usr/share/slimhub"
rmdir "$work/data/etc"
cp "$work/data/usr/share/doc/slimhub/LICENSE" "$work/data/usr/share/doc/slimhub/copyright"

install "$here/postinst" "$here/prerm" "$here/postrm" "$work/control"
size=$(du -sk --apparent-size "$work/data" | cut -f 1)
sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@SIZE@/$size/" "$here/control" >"$work/control/control"
(cd "$work/data" && find usr -type f -exec md5sum {} + | LC_ALL=C sort -k 2) >"$work/control/md5sums"

# A package is an ar archive of three files. See deb(5).
echo 2.0 >"$work/debian-binary"
for part in control data; do
	tar --create --xz --file "$work/$part.tar.xz" --directory "$work/$part" --sort=name --mtime="@$when" --owner=0 --group=0 --numeric-owner .
done
{
	echo '!<arch>'
	for member in debian-binary control.tar.xz data.tar.xz; do
		bytes=$(stat -c %s "$work/$member") # always even, so no padding follows
		printf '%-16s%-12s%-6s%-6s%-8s%-10s`\n' $member "$when" 0 0 100644 "$bytes"
		cat "$work/$member"
	done
} >"$package"
(cd "$(dirname "$package")" && sha256sum "${package##*/}" >"${package##*/}.sha256")
echo "$package"
