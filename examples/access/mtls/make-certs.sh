#!/bin/sh
# Makes an authority and certificates for mutual TLS, with OpenSSL 3. docs/reference/certificates.md has the steps.
set -eu

usage() {
	cat >&2 <<END
usage: $0 DIR HOSTS               a new folder with an authority, and hub, sender and consumer
       $0 --authority DIR         a new folder with only an authority
       $0 --add DIR NAME [HOSTS]  one more sender, consumer, hub or router; HOSTS if it listens
       $0 --renew DIR NAME        a new key and certificate in place of NAME's

NAME is the common name, to which the access rules give a role.
HOSTS are the names by which a listener is reached: DNS:hub.example,IP:192.0.2.7
A certificate lasts for \$DAYS days, by default 825.
END
	exit 2
}

fail() {
	echo "$0: $*" >&2
	exit 1
}

# certificate NAME OPTION... replaces NAME.key and NAME.pem, or leaves both as they were.
certificate() {
	name=$1
	shift
	if ! said=$(openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
		-subj "/CN=$name" -keyout "$dir/.new.key" -out "$dir/.new.pem" "$@" 2>&1); then
		rm -f "$dir/.new.key" "$dir/.new.pem"
		fail "cannot make $name's certificate: $said"
	fi
	mv "$dir/.new.key" "$dir/$name.key"
	mv "$dir/.new.pem" "$dir/$name.pem"
	echo "$dir/$name.pem: $(openssl x509 -in "$dir/$name.pem" -noout -enddate | sed 's/notAfter=/valid until /')"
}

new_authority() {
	mkdir "$dir"
	certificate ca -days 3650 -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
}

# issue NAME HOSTS: any certificate can dial, and one with HOSTS can listen too.
issue() {
	[ -f "$dir/ca.key" ] || fail "$dir has no ca.key, the authority's key"
	if [ -n "$2" ]; then
		set -- "$1" -addext extendedKeyUsage=serverAuth,clientAuth -addext "subjectAltName=$2"
	else
		set -- "$1" -addext extendedKeyUsage=clientAuth
	fi
	certificate "$@" -CA "$dir/ca.pem" -CAkey "$dir/ca.key" -days "${DAYS:-825}" -addext basicConstraints=critical,CA:FALSE
}

check_name() {
	case $1 in
	[Cc][Aa]) fail "$1 is the authority's name" ;;
	'' | [.-]* | *[!A-Za-z0-9._-]*) fail "'$1' is not a name: use letters, digits and . _ -, as in sender-2" ;;
	esac
}

check_hosts() {
	case $1 in
	[A-Za-z]*:?*) ;;
	*) fail "'$1' is not a list of hosts: write DNS:hub.example,IP:192.0.2.7" ;;
	esac
}

umask 077
case "$# ${1-}" in
'2 --authority')
	dir=$2
	new_authority
	;;
'3 --add' | '4 --add')
	dir=$2
	check_name "$3"
	[ $# -eq 3 ] || check_hosts "$4"
	[ ! -e "$dir/$3.pem" ] || fail "$dir/$3.pem exists: choose another name, or use --renew"
	issue "$3" "${4-}"
	;;
'3 --renew')
	dir=$2
	check_name "$3"
	[ -f "$dir/$3.pem" ] || fail "there is no $dir/$3.pem to renew: use --add"
	hosts=$(openssl x509 -in "$dir/$3.pem" -noout -ext subjectAltName 2>&1) || fail "cannot read $dir/$3.pem: $hosts"
	issue "$3" "$(echo "$hosts" | sed -n 's/IP Address:/IP:/g; s/, /,/g; 2s/^ *//p')"
	;;
'2 '[!-]*)
	dir=$1
	check_hosts "$2"
	new_authority
	issue hub "$2"
	issue sender ''
	issue consumer ''
	;;
*) usage ;;
esac
