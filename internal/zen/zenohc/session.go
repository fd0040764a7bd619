//go:build cgo && !purego && !goengine

// The session, the guard that keeps calls off a closed one, and closing.

package zenohc

// #include "fast.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
)

// closeWait bounds Close, which a frozen peer could otherwise hold for as long as a put may block.
const closeWait = 2 * time.Second

// zenoh-go's own extension package reaches the C session in the same way.
//
//go:linkname sessionGetInner github.com/eclipse-zenoh/zenoh-go/zenoh.sessionGetInner
func sessionGetInner(*zenoh.Session) unsafe.Pointer

// A Session is an open Zenoh session. Its methods may be called from any goroutine.
type Session struct {
	Settings api.Settings

	zenoh zenoh.Session
	// c is the same session as C sees it. zenoh-go keeps it on the Go heap.
	c *C.z_owned_session_t

	// Calls hold inUse for reading, by TryRLock. Close takes it for writing and keeps it.
	inUse     sync.RWMutex
	closeOnce sync.Once
	closeErr  error

	links *linkWatcher

	mu sync.Mutex
	// declared is nil once closing has begun.
	declared map[*api.Declaration]struct{}
}

// Close ends every declaration, sends what is queued and closes the links. Unblock
// callbacks first. If a stuck peer holds it up, it returns an error after a short
// wait and finishes in the background.
func (s *Session) Close() error {
	s.closeOnce.Do(func() {
		ctx, cancel := api.WithRunningTimeout(context.Background(), closeWait)
		defer cancel()
		done := make(chan error, 1)
		go func() { done <- s.close() }()
		select {
		case s.closeErr = <-done:
		case <-ctx.Done():
			s.closeErr = api.ErrStuckPeer
		}
	})
	return s.closeErr
}

func (s *Session) close() error {
	s.links.stop()
	s.mu.Lock()
	declared := slices.Collect(maps.Keys(s.declared))
	s.declared = nil
	s.mu.Unlock()
	for _, d := range declared {
		d.Close()
	}
	err := call(func() error { return s.zenoh.Close(nil) })
	s.inUse.Lock()
	s.zenoh.Drop()
	return err
}

// declare runs start, and keeps the function that undoes it for whichever Close comes first.
func (s *Session) declare(key string, start func() (stop func(), err error)) (*api.Declaration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.declared == nil {
		return nil, api.ErrClosed
	}
	var stop func()
	if err := call(func() (err error) { stop, err = start(); return err }); err != nil {
		return nil, fmt.Errorf("declare %q: %w", key, err)
	}
	d := &api.Declaration{}
	d.Close = sync.OnceFunc(func() {
		stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.declared, d)
	})
	s.declared[d] = struct{}{}
	return d, nil
}

// withoutNoise drops what Zenoh adds for its own developers: " at src/file.rs:12." and the error code.
// A regular expression would add 250 KB to the program.
func withoutNoise(message string) string {
	message, _, _ = strings.Cut(message, " (Error Code: ")
	parts := strings.Split(message, " at ")
	text := parts[0]
	for _, part := range parts[1:] {
		if path, rest, found := strings.Cut(part, ".rs:"); found && !strings.Contains(path, " ") {
			text += strings.TrimLeft(rest, "0123456789.")
		} else {
			text += " at " + part
		}
	}
	return text
}

// call runs f on one thread, because zenoh-c keeps an error's text in thread-local storage.
func call(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := f(); err != nil {
		return errors.New(withoutNoise(err.Error()))
	}
	return nil
}

// resultError explains a result of the C fast path.
func resultError(result C.z_result_t) error {
	switch result {
	case C.Z_OK:
		return nil
	case C.ZEN_BAD_KEY:
		return errors.New("not a valid Zenoh key")
	case C.Z_ESESSION_CLOSED:
		return api.ErrClosed
	}
	return fmt.Errorf("zenoh-c error %d", int(result))
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func size(b []byte) C.size_t { return C.size_t(len(b)) }
