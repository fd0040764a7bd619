// Settings that belong to the whole process, and so are a program's to choose and not a library's.

package zen

// #include "fast.h"
import "C"

// TuneProcess bounds the memory that the C allocator keeps for Zenoh.
// A program calls it before it opens its first session.
func TuneProcess() {
	C.zen_tune_malloc()
}
