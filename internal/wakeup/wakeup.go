// Package wakeup tells a goroutine that there is work, and never waits for it.
// It imports nothing, and keeps no state.
package wakeup

// Send leaves a token in a channel of capacity one, unless one is there already. So however many
// calls come while the receiver is busy, it wakes once more.
func Send(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
