// The deadline on a request: not on its whole length, since a snapshot may take hours, but on progress.

package collect

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// progressBytesMin is what a node must send in each timeout, so that a trickle counts as a stall.
const progressBytesMin = 4 << 10

// An identity says which ring answered, and which start of its hub. Other nodes give neither.
type identity struct{ ringID, instanceID string }

// An answer is a response's body under a watchdog. Only time spent waiting for the node counts against it.
type answer struct {
	identity
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	timeout  time.Duration
	// waited and received count the time and the bytes since the node last made progress.
	waited   time.Duration
	received int
}

// watch starts the watchdog. The request must use the context that it returns.
func watch(ctx context.Context, timeout time.Duration) (*answer, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("timed out: the node made no progress for %s (--timeout)", timeout))
	})
	return &answer{body: http.NoBody, cancel: cancel, watchdog: watchdog, timeout: timeout}, ctx
}

func (a *answer) begin(response *http.Response) {
	a.watchdog.Stop()
	a.body = response.Body
	a.identity = identity{response.Header.Get(ringIDHeader), response.Header.Get(instanceIDHeader)}
}

func (a *answer) Read(p []byte) (int, error) {
	start := time.Now()
	a.watchdog.Reset(a.timeout - a.waited)
	n, err := a.body.Read(p)
	a.watchdog.Stop()
	a.waited += time.Since(start)
	a.received += n
	if a.received >= progressBytesMin {
		a.waited, a.received = 0, 0
	}
	return n, err
}

func (a *answer) close() {
	a.watchdog.Stop()
	_ = a.body.Close()
	a.cancel(nil)
}
