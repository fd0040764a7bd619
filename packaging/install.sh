#!/bin/sh
# Installs the program that lies beside this script. It starts nothing, and keeps existing settings.
#
#   PREFIX    /usr/local by default. Settings go to /etc for that and for /usr, else to PREFIX/etc.
#   DESTDIR   a folder to stage into, for packagers
set -eu
umask 022

here=$(dirname "$0")
prefix=${PREFIX:-/usr/local}
case $prefix in
"~" | "~"/*) prefix=$HOME${prefix#"~"} ;; # not every shell expands PREFIX=~/.local
/*) ;;
*) prefix=$PWD/$prefix ;;
esac
prefix=${prefix%/}
case $prefix in /usr | /usr/local) etc=/etc ;; *) etc=$prefix/etc ;; esac
root=${DESTDIR:-}$prefix

install_slimhub() {
	# The loader follows the link, and finds libzenohc beside the real file. `install` replaces
	# a file and does not write into it, so a running hub keeps the old one.
	install -D -t "$root/lib/slimhub" "$here"/libzenohc.so* "$here/slimhub"
	ln -sf ../lib/slimhub/slimhub "$root/bin/slimhub"

	mkdir -p "$root/lib/systemd/system"
	PROGRAM=$prefix/bin/slimhub SETTINGS=$etc/slimhub/slimhub.toml awk '
		/^ExecStart=/ { $0 = "ExecStart=\"" ENVIRON["PROGRAM"] "\" serve --config \"" ENVIRON["SETTINGS"] "\"" }
		{ print }' "$here/slimhub.service" >"$root/lib/systemd/system/slimhub.service"
	install -D -m 644 "$here/slimhub.sysusers" "$root/lib/sysusers.d/slimhub.conf"

	settings=${DESTDIR:-}$etc/slimhub/slimhub.toml
	[ -e "$settings" ] || install -D -m 644 "$here/slimhub.toml" "$settings"
}

[ -f "$here/slimhub" ] || [ -f "$here/slimcollect" ] || {
	echo "install.sh: no program lies beside this script; in a checkout, use make install" >&2
	exit 2
}
mkdir -p "$root/bin"
if [ -f "$here/slimhub" ]; then
	program=slimhub
	install_slimhub
else
	program=slimcollect
	install "$here/slimcollect" "$root/bin"
fi

mkdir -p "$root/share/doc/$program"
for paper in LICENSE licenses README.md docs examples slimhub.toml alerts.yml; do
	[ ! -e "$here/$paper" ] || cp -R "$here/$paper" "$root/share/doc/$program"
done
echo "installed $root/bin/$program"
