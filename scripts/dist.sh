#!/bin/sh
# Builds what is shipped. Make runs it, with GO, GO_TAGS, SMALL_FLAGS, VERSION, ZENOH_DIR and the cgo flags set.
#
#   dist.sh sysroot     get an old glibc to link against, so that the programs run on old systems too
#   dist.sh stage SET   fill dist/SET with its programs and all that goes with them
#   dist.sh pack SET    pack that folder, and write the archive's checksum
#   dist.sh name SET    print the archive's path
#   dist.sh size SET    hold the program and its archive to their budgets
#
# SET is slimhub or slimrelay (the full edition), slimcollect, or static/ARCH (those three and slimfleet, static).
set -eu
umask 022

set=${2:-}
tree=dist/$set
case $set in
static/*)
	arch=${set#static/} programs="slimhub slimcollect slimfleet slimrelay"
	release=slimhub-static-$VERSION-linux-$arch
	;;
*)
	arch=$($GO env GOARCH) programs=$set
	release=$set-$VERSION-linux-$arch
	;;
esac
archive=$(dirname "$tree")/$release.tar.xz
sysroot=$PWD/.deps/glibc-2.17

fail() { echo "dist: $*" >&2; exit 1; }

get_sysroot() {
	[ ! -d "$sysroot" ] || return 0
	case $($GO env GOARCH) in arm64) package=sysroot_linux-aarch64 ;; *) package=sysroot_linux-64 ;; esac
	mkdir -p .deps
	work=$(mktemp -d "$sysroot.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	for tool in micromamba mamba conda; do
		if command -v $tool >/dev/null &&
			$tool create --quiet --yes --prefix "$work/$tool" --override-channels --channel conda-forge "$package=2.17"; then
			root=$(echo "$work/$tool"/*/sysroot)
			rm -rf "${root:?}/usr/share" "$root/usr/lib64/locale" "$root/usr/lib64/gconv" # most of its size, and no use to a linker
			mv -T "$root" "$sysroot"
			return
		fi
	done
	echo "dist: with no micromamba, mamba or conda, the programs will need this machine's glibc or a later one" >&2
}

stage() {
	rm -rf "$tree"
	mkdir -p "$tree/licenses"
	cp LICENSE packaging/install.sh "$tree"
	case $set in
	slimhub | slimrelay)
		build_full
		zenoh_licenses
		go_licenses 1
		;;
	*)
		for program in $programs; do cp "bin/static/$arch/$program" "$tree"; done
		go_licenses 0
		;;
	esac
	if [ -f "$tree/slimhub" ]; then
		cp packaging/slimhub.service packaging/slimhub.sysusers packaging/slimhub.toml packaging/alerts.yml "$tree"
		sed_links='s,(\(\(\.\./\)*\)packaging/\(slimhub\.\|alerts\.yml\),(\1\3,g' # those files lie at the top here
	fi
	[ ! -f "$tree/slimfleet" ] || cp packaging/slimfleet.service packaging/slimrelay-*.service packaging/fleet-alerts.yml "$tree"
	cp -R README.md docs "$tree"
	# The examples that need no checkout, less what running them may have left there.
	find examples -type f \( -name '*.json5' -o -name '*.toml' -o -name '*.sh' -o -name '*.py' -o -name '*.md' -o -name requirements.txt \) \
		! -path '*/.*' ! -path '*/site-packages/*' -exec cp --parents -t "$tree" {} +
	find "$tree/README.md" "$tree/docs" -name '*.md' -exec sed -i "${sed_links:-}" {} +
	CGO_ENABLED=0 GOARCH='' $GO run ./scripts/links "$tree" .
	# shellcheck disable=SC2086 # a list
	(cd "$tree" && sha256sum $programs >SHA256SUMS)
	chmod -R u+w,go=rX "$tree"
}

# The program looks for libzenohc beside itself, and never where it was built.
build_full() {
	old_cflags='' old_ldflags=''
	if [ -d "$sysroot" ]; then
		old_cflags="'--sysroot=$sysroot'"
		# This machine's libgcc_s wants this machine's glibc, and the one that runs the program has its own.
		old_ldflags="$old_cflags '-B$sysroot/usr/lib64' '-L$sysroot/usr/lib64' -Wl,--allow-shlib-undefined"
	fi
	eval "set -- $SMALL_FLAGS" # some are quoted
	set -- "$@" -ldflags "-s -w -X main.version=$VERSION -r \$ORIGIN" -o "$tree/$set"
	# shellcheck disable=SC2086 # GO may have arguments
	case $set in slimhub) set -- scripts/build-hub.sh "$@" ;; *) set -- $GO build "$@" "./cmd/$set" ;; esac
	CGO_CFLAGS="$CGO_CFLAGS $old_cflags" CGO_LDFLAGS="'-L$ZENOH_DIR/lib' $old_ldflags" "$@"
	needed=$(objdump -p "$tree/$set" | awk '$1 == "NEEDED" && /libzenohc/ { print $2 }')
	cp -L "$ZENOH_DIR/lib/$needed" "$tree"
	strip "$tree/$needed"
}

# go_licenses CGO_ENABLED: each module that is linked in gets a folder with its own licence files.
go_licenses() {
	modules=$(for program in $programs; do
		CGO_ENABLED=$1 GOARCH=$arch $GO list -deps -tags "$GO_TAGS" \
			-f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "./cmd/$program"
	done)
	# Some distributions move Go's own licence out of GOROOT. golang.org/x/sys has the same one.
	go_license=$($GO env GOROOT)
	[ -f "$go_license/LICENSE" ] || go_license=$($GO list -m -f '{{.Dir}}' golang.org/x/sys)
	printf '%s\ngo %s\n' "$modules" "$go_license" | sort -u | while read -r module dir; do
		mkdir -p "$tree/licenses/$module"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
			-exec cp -t "$tree/licenses/$module" {} +
		[ -n "$(ls "$tree/licenses/$module")" ] || fail "$module has no licence file"
	done
}

# conda keeps a package's licences in its cache, and not in the prefix.
zenoh_licenses() {
	mkdir "$tree/licenses/libzenohc"
	echo "libzenohc is Eclipse zenoh-c (https://github.com/eclipse-zenoh/zenoh-c), here under the Apache License 2.0." \
		>"$tree/licenses/libzenohc/README"
	package=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",*$/\1/p' "$ZENOH_DIR"/conda-meta/libzenohc-*.json 2>/dev/null || true)
	if [ -d "$package/info/licenses" ]; then
		cp -R "$package/info/licenses/." "$tree/licenses/libzenohc"
	else
		echo "dist: this libzenohc came without the licences of the Rust crates in it; add them before you publish an archive" >&2
	fi
}

# Owners, order and times are fixed, so that one commit gives one archive.
pack() {
	when=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
	case $arch in amd64) filter=--x86 ;; *) filter= ;; esac
	tar --create --file "$archive" --use-compress-program "xz $filter --lzma2=preset=6" --directory dist \
		--transform "s,^$set,$release," --sort=name --mtime="@$when" --owner=0 --group=0 --numeric-owner "$set"
	(cd "$(dirname "$archive")" && sha256sum "$release.tar.xz" >"$release.tar.xz.sha256")
	case $set in
	slimhub | slimrelay)
		glibc=$(objdump -T "$tree/$set" "$tree"/*.so* | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
		echo "$archive needs glibc ${glibc#GLIBC_} or later"
		;;
	*) echo "$archive needs only Linux" ;;
	esac
}

under() {
	bytes=$(stat -c %s "$1")
	echo "$1: $bytes bytes, of at most $2"
	[ "$bytes" -lt "$2" ] || fail "$1 is too large"
}

case ${1:-} in
sysroot) get_sysroot ;;
stage) stage ;;
pack) pack ;;
name) echo "$archive" ;;
size)
	under "$tree/$set" $((8 * 1024 * 1024))
	under "$archive" 8000000
	;;
*) fail "usage: $0 sysroot | stage|pack|name|size SET" ;;
esac
