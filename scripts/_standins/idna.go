// Package idna stands in for the tables that turn host names into ASCII. Only net/http's client
// uses them, and the hub has none. Its default transport keeps them linked all the same.
package idna

import "errors"

type Profile struct{}

var Lookup *Profile

func (*Profile) ToASCII(host string) (string, error) { return ToASCII(host) }

func ToASCII(host string) (string, error) {
	for i := range len(host) {
		if host[i] >= 0x80 {
			return "", errors.New("this program takes only ASCII host names: write " + host + " in its xn-- form")
		}
	}
	return host, nil
}
