// The store alone: package hub in this process, with no network.

package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"slimhub/hub"
)

// Store is a Sender that calls the hub directly.
type Store struct {
	Hub *hub.Hub
	*Window

	stop  context.CancelFunc
	ended chan error
}

// OpenStore opens or creates a ring with the default settings, but for its capacity and any changes.
func OpenStore(dir string, capacityBytes int64, inFlight int, changes ...func(*hub.Options)) *Store {
	options := hub.DefaultOptions()
	options.Dir, options.CapacityBytes, options.Log = dir, capacityBytes, slog.New(slog.DiscardHandler)
	for _, change := range changes {
		change(&options)
	}
	h := Get(hub.Open(options))
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{Hub: h, Window: NewWindow(inFlight), stop: stop, ended: make(chan error, 1)}
	go func() { s.ended <- h.Run(ctx) }()
	return s
}

func (s *Store) Send(ctx context.Context, id ID, payload []byte) error {
	if err := s.Enter(ctx, 1); err != nil {
		return err
	}
	s.Hub.Put(id, payload, s)
	return nil
}

// Answer takes the hub's receipts. Ids never repeat, so a duplicate is a failure too.
func (s *Store) Answer(receipt hub.Receipt) {
	var err error
	if receipt.Refusal != "" || receipt.Duplicate {
		err = fmt.Errorf("a chunk was not stored: refusal %q, duplicate %t", receipt.Refusal, receipt.Duplicate)
	}
	s.Leave(1, err)
}

func (s *Store) Close() error {
	s.stop()
	return errors.Join(<-s.ended, s.Hub.Close())
}
