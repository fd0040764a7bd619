// The built hub, reached through the public client package.

package rig

import (
	"context"
	"errors"
	"strconv"

	"slimhub/client"
)

// Hub is a process that speaks slimhub's contract.
type Hub struct {
	*Process
	Ways
}

// Ways are how a hub's clients differ from the library's defaults.
type Ways struct {
	Unpaced bool // senders ignore the pauses that a hub asks for at Warning
	Plain   bool // the one sender puts each chunk on the shared key
	Shared  bool // the consumer takes chunks, as one of several workers would
}

// NewHub prepares `slimhub serve` with its default settings, but for the folder, the port and the capacity.
func NewHub(program, dir string, capacityBytes int64) (*Hub, error) {
	process, err := NewProcess(func(addr string) []string {
		return []string{program, "serve", "--data-dir", dir, "--listen", "tcp/" + addr, "--capacity", strconv.FormatInt(capacityBytes, 10)}
	})
	return &Hub{Process: process}, err
}

// ChunksBelowWarning is how many chunks of a size a ring takes, with room to spare, before it evicts.
// Chunks under 4 KiB may fill it by count.
func ChunksBelowWarning(capacityBytes int64, chunkBytes int) int64 {
	return capacityBytes * 7 / 10 / int64(max(chunkBytes, 4<<10))
}

func (h *Hub) options() client.Options { return client.Options{Connect: []string{"tcp/" + h.Addr}} }

func (h *Hub) Connect(ctx context.Context, link Link) (Sender, error) {
	if h.Plain {
		if _, err := h.Status(ctx); err != nil { // a hub that answers hears puts too
			return nil, err
		}
		return newPlainSender("tcp/"+h.Addr, link.InFlight)
	}
	return client.NewSender(client.SenderOptions{
		Options:      h.options(),
		WindowChunks: link.InFlight,
		WindowBytes:  int64(link.InFlight) * int64(link.ChunkBytes),
		Unpaced:      h.Unpaced || link.Fastest,
	})
}

func (h *Hub) Consume(ctx context.Context, tally *Tally) error {
	return client.Consume(ctx, client.ConsumerOptions{Options: h.options(), Shared: h.Shared}, func(batch []client.Chunk) error {
		for i := range batch {
			tally.Add(batch[i].Payload)
		}
		return nil
	})
}

func (h *Hub) Stored(ctx context.Context) (int64, error) {
	status, err := h.Status(ctx)
	return int64(status.StoredTotal), err
}

// Status waits for the hub to answer, which it may not do yet when its port opens.
func (h *Hub) Status(ctx context.Context) (status client.HubStatus, err error) {
	err = Await(ctx, func() (bool, error) {
		hubs, err := client.Status(ctx, h.options())
		if errors.Is(err, client.ErrNoHub) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		status = hubs[0]
		return true, nil
	})
	return status, err
}
