#!/bin/sh
# Makes an authority, and certificates for a hub, a sender and a consumer, in a new folder.
#
#   make-certs.sh DIR NAMES     NAMES are those by which the hub is reached: DNS:hub.example,IP:192.0.2.7
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DIR DNS:NAME[,IP:ADDRESS...]" >&2; exit 2; }
umask 077
mkdir "$1"
cd "$1"

# certificate NAME OPTION...
certificate() {
	name=$1
	shift
	openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
		-subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"
}
issue() { certificate "$@" -CA ca.pem -CAkey ca.key -days 825 -addext basicConstraints=critical,CA:FALSE; }

certificate ca -days 3650 -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
issue hub -addext extendedKeyUsage=serverAuth -addext "subjectAltName=$2"
issue sender -addext extendedKeyUsage=clientAuth
issue consumer -addext extendedKeyUsage=clientAuth
