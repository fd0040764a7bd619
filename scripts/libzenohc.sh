#!/bin/sh
# Provides zenoh-c as PREFIX/include/zenoh.h and PREFIX/lib/libzenohc.so.
#
#   libzenohc.sh check PREFIX   say whether PREFIX holds a zenoh-c that slimhub can use
#   libzenohc.sh get PREFIX     if PREFIX does not exist, fill it from the first source that works
#
# ZENOH_SOURCES         the sources to try, in order: installed conda archive
# ZENOH_ARCHIVE_URL     another address for the makers' release archive
# ZENOH_ARCHIVE_SHA256  the checksum that the archive must have
set -eu

conda_version=1.7.2
archive_version=1.9.0

say() { echo "libzenohc: $*" >&2; }
fail() { say "$@"; return 1; }
have() { command -v "$1" >/dev/null; }

# usable INCLUDE_DIR LIB_DIR
usable() {
	header=$1/zenoh_configure.h
	[ -f "$1/zenoh.h" ] && [ -f "$header" ] || fail "no zenoh-c headers in $1" || return
	[ -f "$2/libzenohc.so" ] || fail "no libzenohc.so in $2" || return
	version=$(sed -n 's/^#define ZENOH_C "\(.*\)".*/\1/p' "$header")
	case $version in
	1.7.* | 1.9.*) ;;
	*) fail "$1 holds zenoh-c ${version:-of no known version}, and slimhub needs 1.7 or 1.9" || return ;;
	esac
	grep -q '^#define Z_FEATURE_UNSTABLE_API' "$header" ||
		fail "the zenoh-c in $1 was built without ZENOHC_BUILD_WITH_UNSTABLE_API, which zenoh-go needs"
}

# Each source fills the folder $stage, which does not exist yet.

from_installed() {
	if have pkg-config && pkg-config --exists zenohc; then
		link_to "$(pkg-config --variable=prefix zenohc)" && return
	fi
	for root in /usr/local /usr; do
		link_to "$root" && return
	done
	fail "none is installed"
}

link_to() {
	for lib in "$1/lib" "$1/lib64" "$1/lib/$(uname -m)-linux-gnu"; do
		if [ -f "$lib/libzenohc.so" ] && usable "$1/include" "$lib"; then
			say "using the one installed in $1"
			mkdir -p "$stage/include" "$stage/lib" &&
				ln -s "$1"/include/zenoh*.h "$stage/include" && ln -s "$lib"/libzenohc.so* "$stage/lib"
			return
		fi
	done
	return 1
}

from_conda() {
	for tool in micromamba mamba conda; do
		have $tool || continue
		say "installing $conda_version from conda-forge with $tool"
		$tool create --quiet --yes --prefix "$stage" --override-channels --channel conda-forge "libzenohc=$conda_version" >&2 && return
		rm -rf "$stage"
	done
	fail "no micromamba, mamba or conda could install it"
}

from_archive() {
	have curl && have unzip || fail "the release archive needs curl and unzip" || return
	case $(uname -m) in
	x86_64 | aarch64) ;;
	*) fail "the release archive is taken only on x86_64 and aarch64, and this is $(uname -m)" || return ;;
	esac
	getconf GNU_LIBC_VERSION >/dev/null 2>&1 || fail "the release archive needs glibc, and this system has another C library, such as musl" || return
	name=zenoh-c-$archive_version-$(uname -m)-unknown-linux-gnu-standalone.zip
	url=${ZENOH_ARCHIVE_URL:-https://github.com/eclipse-zenoh/zenoh-c/releases/download/$archive_version/$name}
	say "downloading $url"
	curl --fail --silent --show-error --location --connect-timeout 20 --output "$work/zip" "$url" || return
	if [ -n "${ZENOH_ARCHIVE_SHA256:-}" ]; then
		echo "$ZENOH_ARCHIVE_SHA256  $work/zip" | sha256sum --check --status ||
			fail "the archive does not have the checksum $ZENOH_ARCHIVE_SHA256" || return
	fi
	unzip -q "$work/zip" -d "$stage"
}

get() {
	[ "$(uname -s)" = Linux ] || fail "slimhub builds on Linux only"
	mkdir -p "$(dirname "$prefix")"
	# Work beside the prefix and rename, so that an interrupted run leaves no half of one.
	work=$(mktemp -d "$prefix.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	trap 'exit 130' INT TERM
	stage=$work/zenoh
	for source in ${ZENOH_SOURCES:-installed conda archive}; do
		case $source in
		installed | conda | archive) ;;
		*) fail "ZENOH_SOURCES names '$source', which is none of installed, conda and archive" ;;
		esac
		if "from_$source" && usable "$stage/include" "$stage/lib"; then
			mv -T "$stage" "$prefix" || [ -d "$prefix" ] # another make may have been quicker
			return
		fi
		rm -rf "$stage"
	done
	fail "found no zenoh-c. Install micromamba, give make ZENOH_PREFIX=DIR, or do without it by 'make static'; see docs/internals/building.md"
}

prefix=${2:-}
case $#:${1:-} in
2:check) usable "$prefix/include" "$prefix/lib" ;;
2:get)
	[ -e "$prefix" ] || get
	usable "$prefix/include" "$prefix/lib" || fail "remove $prefix to get it anew"
	;;
*)
	say "usage: $0 check|get PREFIX"
	exit 2
	;;
esac
