#!/bin/sh
# Installs the programs and units that lie beside this script. It starts nothing, and keeps existing settings.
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

# `install` replaces a file and does not write into it, so a running program keeps the old one.
install_program() {
	if [ -z "$(find "$here/" -maxdepth 1 -name 'libzenohc.so*')" ]; then
		install "$here/$program" "$root/bin"
		return
	fi
	# The loader follows the link, and finds libzenohc beside the real file.
	install -D -t "$root/lib/$program" "$here"/libzenohc.so* "$here/$program"
	ln -sf "../lib/$program/$program" "$root/bin/$program"
}

# The units are written for /usr/local and /etc, so each command is given the real paths.
install_services() {
	mkdir -p "$root/lib/systemd/system"
	for unit in "$here"/*.service; do
		BIN=$prefix/bin ETC=$etc awk '
			/^ExecStart=/ {
				for (i = 2; i <= NF; i++) if ($i ~ /^\/etc\//) $i = "\"" ENVIRON["ETC"] substr($i, 5) "\""
				sub(/.*\//, "", $1)
				$1 = "ExecStart=\"" ENVIRON["BIN"] "/" $1 "\""
			}
			{ print }' "$unit" >"$root/lib/systemd/system/${unit##*/}"
	done
	install -D -m 644 "$here/slimhub.sysusers" "$root/lib/sysusers.d/slimhub.conf"

	settings=${DESTDIR:-}$etc/slimhub/slimhub.toml
	[ ! -e "$settings" ] || return 0
	install -D -m 644 "$here/slimhub.toml" "$settings"
	# The service's settings name its folder, so that check-config and init, run from a shell, use the same one.
	[ "$etc" != /etc ] || sed -i 's/^#data_dir =/data_dir =/' "$settings"
}

installed=
for program in slimfleet slimrelay slimcollect slimhub; do
	[ -f "$here/$program" ] || continue
	mkdir -p "$root/bin"
	install_program
	installed=$program
	echo "installed $root/bin/$program"
done
[ -n "$installed" ] || {
	echo "install.sh: no program lies beside this script; in a checkout, use make install" >&2
	exit 2
}
[ "$installed" != slimhub ] || install_services

mkdir -p "$root/share/doc/$installed"
for document in LICENSE licenses README.md docs examples slimhub.toml slimhub.service slimhub.sysusers alerts.yml fleet-alerts.yml; do
	[ ! -e "$here/$document" ] || cp -R "$here/$document" "$root/share/doc/$installed"
done
