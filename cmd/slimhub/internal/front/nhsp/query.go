// Parses what a reader asks for: its query string and its Accept-Encoding.

package nhsp

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const limitDefault = 100

type query struct {
	since, limit int64
	creates      bool // creates says that the reader wants create events, the only kind that a hub has.
}

func parseQuery(raw string) (query, *failure) {
	q := query{limit: limitDefault}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, badRequest("bad-query", err.Error())
	}
	if strings.Join(values["category"], "") != "" {
		return q, badRequest("bad-query", "a hub knows no categories: leave out category")
	}
	if f := parseNumber(values, "since", 0, &q.since); f != nil {
		return q, f
	}
	if f := parseNumber(values, "limit", 1, &q.limit); f != nil {
		return q, f
	}
	types := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(values["types"], ","), ",", " ")))
	q.creates = len(types) == 0
	for _, name := range types {
		if name != "create" && name != "update" && name != "delete" {
			return q, badRequest("bad-query", "types must list only create, update and delete")
		}
		q.creates = q.creates || name == "create"
	}
	return q, nil
}

func parseNumber(values url.Values, name string, least int64, into *int64) *failure {
	if strings.Join(values[name], "") == "" { // absent or empty: the default stays
		return nil
	}
	number, err := strconv.ParseInt(values.Get(name), 10, 64)
	if err != nil || number < least || len(values[name]) > 1 {
		return badRequest("bad-number", fmt.Sprintf("%s must be one whole number, from %d to 2^63-1", name, least))
	}
	*into = number
	return nil
}

func acceptsGzip(header http.Header) bool {
	for coding := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		if name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); name == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
