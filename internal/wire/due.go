// How a consumer waits in silence. A wait is a get on slim/{hub}/sync/due?wait_ms=N. It leases nothing, so one whose
// asker has gone does no harm. The hub answers "due" once a take would find a chunk or, with after=SEQ, once it
// has stored a later one. When the time is up, its answer is empty.
//
// A hub that knows no waits finds one malformed, so make none unless its status offers them.

package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// WaitMax is within the ten minutes after which a released router gives up a get.
	WaitMax = 9 * time.Minute
	// Due is the answer to a wait that has not run out.
	Due = "due"
)

// DueKey is the key of a wait, and of its answer.
func DueKey(hub string) string { return root + hub + "/sync/due" }

// HereKey is a queryable that answers nothing. A hub declares it with a new last part whenever one of its uplinks
// comes up. That shows its return even while a router still holds its dead link, and so all its other declarations.
func HereKey(hub, last string) string { return root + hub + "/sync/here/" + last }

// HubOf returns the hub that a key slim/{hub}/… names.
func HubOf(key string) (string, error) {
	hub, _, err := cutHub([]byte(key))
	return string(hub), err
}

// Wait holds the parameters of a wait.
type Wait struct {
	For time.Duration
	// After, unless it is nil, asks for a chunk with a higher seq, whether or not that is out with a consumer.
	After *uint64
}

// String spells the parameters, without the leading "?".
func (w Wait) String() string {
	if w.After == nil {
		return fmt.Sprintf("wait_ms=%d", w.For.Milliseconds())
	}
	return fmt.Sprintf("wait_ms=%d;after=%d", w.For.Milliseconds(), *w.After)
}

// ParseWait reads "wait_ms=N;after=SEQ", in which both are optional, and lowers a wait over [WaitMax].
// It passes over other names, since Zenoh adds its own.
func ParseWait(parameters string) (wait Wait, _ error) {
	for parameter := range strings.SplitSeq(parameters, ";") {
		name, value, _ := strings.Cut(parameter, "=")
		number, err := strconv.ParseUint(value, 10, 64)
		switch {
		case name != "wait_ms" && name != "after":
		case err != nil:
			return Wait{}, fmt.Errorf("%q is not a whole number: write wait_ms=N;after=SEQ", name)
		case name == "after":
			wait.After = &number
		default:
			wait.For = time.Duration(min(number, uint64(WaitMax.Milliseconds()))) * time.Millisecond
		}
	}
	return wait, nil
}
