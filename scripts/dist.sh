#!/bin/sh
# Builds what is shipped. Make runs it, with GO, GO_TAGS, VERSION, ZENOH_DIR and the cgo flags set.
#
#   dist.sh sysroot         get an old glibc to link against, so that the programs run on old systems too
#   dist.sh stage PROGRAM   fill dist/PROGRAM with the program and all that goes with it
#   dist.sh pack PROGRAM    pack that folder
#   dist.sh name PROGRAM    print the archive's path
#   dist.sh size PROGRAM    hold the program and its archive to their budgets
set -eu
umask 022

program=${2:-}
tree=dist/$program
release=$program-$VERSION-linux-$($GO env GOARCH)
archive=dist/$release.tar.xz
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
	case $program in
	slimhub)
		# The program looks for libzenohc beside itself, and never where it was built.
		build "$CGO_CFLAGS" "'-L$ZENOH_DIR/lib'" "-r \$ORIGIN"
		needed=$(objdump -p "$tree/slimhub" | awk '$1 == "NEEDED" && /libzenohc/ { print $2 }')
		cp -L "$ZENOH_DIR/lib/$needed" "$tree"
		strip "$tree/$needed"
		cp packaging/slimhub.service packaging/slimhub.sysusers packaging/slimhub.toml packaging/alerts.yml "$tree"
		zenoh_licenses
		;;
	*) build -O2 "" "" ;;
	esac
	for manual in README.md docs examples/access examples/two-sites; do
		[ ! -e $manual ] || cp -R --parents $manual "$tree"
	done
	sed -i 's,(\.\./packaging/,(../,g' "$tree"/docs/*.md # those files lie at the top here
	go_licenses
	chmod -R u+w,go=rX "$tree"
}

# build CFLAGS LDFLAGS GO_LDFLAGS
build() {
	old_cflags='' old_ldflags=''
	if [ -d "$sysroot" ]; then
		old_cflags="'--sysroot=$sysroot'"
		# This machine's libgcc_s wants this machine's glibc, and the one that runs the program has its own.
		old_ldflags="$old_cflags '-B$sysroot/usr/lib64' '-L$sysroot/usr/lib64' -Wl,--allow-shlib-undefined"
	fi
	CGO_CFLAGS="$1 $old_cflags" CGO_LDFLAGS="$2 $old_ldflags" $GO build -trimpath -buildvcs=false -tags "$GO_TAGS" \
		-ldflags "-s -w -X main.version=$VERSION $3" -o "$tree/$program" "./cmd/$program"
}

# Each module that is linked in gets a folder with its own licence files.
go_licenses() {
	modules=$($GO list -deps -tags "$GO_TAGS" -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "./cmd/$program")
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
	case $($GO env GOARCH) in amd64) filter=--x86 ;; *) filter= ;; esac
	tar --create --file "$archive" --use-compress-program "xz $filter --lzma2=preset=6" --directory dist \
		--transform "s,^$program,$release," --sort=name --mtime="@$when" --owner=0 --group=0 --numeric-owner "$program"
	glibc=$(find "$tree" -maxdepth 1 -type f \( -name "$program" -o -name '*.so*' \) -exec objdump -T {} + | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
	echo "$archive needs glibc ${glibc#GLIBC_} or later"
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
	under "$tree/$program" $((8 * 1024 * 1024))
	under "$archive" 8000000
	;;
*) fail "usage: $0 sysroot | stage|pack|name|size PROGRAM" ;;
esac
