// The names of the files in a data folder.

package cell

import (
	"fmt"
	"strconv"
	"strings"
)

// The side files. One is built under its name plus DraftSuffix, and renamed when it is whole.
const (
	RingFile    = "ring.slim"
	AckedFile   = "acked.slim"
	LossesFile  = "losses.slim"
	DraftSuffix = ".new"
)

// SegmentFile names the segment with this number.
func SegmentFile(number int) string { return fmt.Sprintf("segment-%05d.slim", number) }

// SegmentNumber is the inverse of SegmentFile.
func SegmentNumber(name string) (int, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "segment-"), ".slim"), 10, 16)
	return int(number), err == nil && SegmentFile(int(number)) == name
}

// Belongs reports whether a data folder may hold this name.
func Belongs(name string) bool { return OfRing(name) || name == "lost+found" }

// OfRing reports whether a file of this name is a part of a ring.
func OfRing(name string) bool {
	switch name {
	case RingFile, RingFile + DraftSuffix, AckedFile, AckedFile + DraftSuffix, LossesFile:
		return true
	}
	_, ok := SegmentNumber(name)
	return ok
}
