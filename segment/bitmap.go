// One bit for each record of a segment, lowest bit first.

package segment

import "math/bits"

type bitmap []byte

func bitmapBytes(count int) int { return (count + 7) / 8 }

func (b bitmap) has(n int) bool { return b[n/8]&(1<<(n%8)) != 0 }
func (b bitmap) set(n int)      { b[n/8] |= 1 << (n % 8) }

// setBelow sets bits 0 to count-1.
func (b bitmap) setBelow(count int) {
	for i := range count / 8 {
		b[i] = 0xff
	}
	for n := count &^ 7; n < count; n++ {
		b.set(n)
	}
}

// nextClear returns the first clear bit in [from, to), or to.
func (b bitmap) nextClear(from, to int) int {
	for from < to {
		if unset := ^b[from/8] >> (from % 8); unset != 0 {
			return min(from+bits.TrailingZeros8(unset), to)
		}
		from += 8 - from%8
	}
	return to
}

// clearBelow counts the clear bits among 0 to count-1.
func (b bitmap) clearBelow(count int) int {
	unset := count &^ 7
	for _, octet := range b[:count/8] {
		unset -= bits.OnesCount8(octet)
	}
	for n := count &^ 7; n < count; n++ {
		if !b.has(n) {
			unset++
		}
	}
	return unset
}
