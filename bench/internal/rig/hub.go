// The built hub, reached through the public client package.

package rig

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"slimhub/client"
)

// Hub is a process that speaks slimhub's contract.
type Hub struct {
	*Process
	Ways
	// endpoint is where the hub listens, and clientFile the Zenoh file of its clients, if they need one.
	endpoint, clientFile string
}

// Ways are how a hub's clients differ from the library's defaults.
type Ways struct {
	// Plain makes the one sender put each chunk on the shared key.
	Plain bool
	// Shared makes the consumer take chunks, as one of several workers would.
	Shared bool
}

// NewHub prepares `slimhub serve` with its default settings, but for the folder, the port and the capacity.
func NewHub(program, dir string, capacityBytes int64) *Hub {
	addr := FreeAddr()
	command := []string{program, "serve", "--data-dir", dir, "--listen", "tcp/" + addr, "--capacity", strconv.FormatInt(capacityBytes, 10)}
	return &Hub{Process: &Process{Addr: addr, Command: command}, endpoint: "tcp/" + addr}
}

// UseTLS takes the Zenoh files that name each side's certificates.
func (h *Hub) UseTLS(hubFile, clientFile string) {
	listen := slices.Index(h.Command, h.endpoint)
	h.endpoint, h.clientFile = "tls/"+h.Addr, clientFile
	h.Command[listen] = h.endpoint
	h.Command = append(h.Command, "--zenoh-config", hubFile)
}

// ChunksBelowWarning is how many chunks of a size a ring takes, with room to spare, before it evicts.
// Chunks under 4 KiB may fill it by count.
func ChunksBelowWarning(capacityBytes int64, chunkBytes int) int64 {
	return capacityBytes * 7 / 10 / int64(max(chunkBytes, 4<<10))
}

func (h *Hub) options() client.Options {
	return client.Options{Connect: []string{h.endpoint}, ZenohConfigFile: h.clientFile}
}

func (h *Hub) Connect(ctx context.Context, options SenderOptions) Sender {
	if h.Plain {
		h.Status(ctx) // a hub that answers hears puts too
		return newPlainSender(h.endpoint, options.InFlight)
	}
	return Get(client.NewSender(client.SenderOptions{
		Options:      h.options(),
		WindowChunks: options.InFlight,
		WindowBytes:  int64(options.InFlight) * int64(options.ChunkBytes),
		Unpaced:      options.Fastest,
	}))
}

func (h *Hub) Consume(ctx context.Context, tally *Tally) {
	Must(client.Consume(ctx, client.ConsumerOptions{Options: h.options(), Shared: h.Shared}, func(batch []client.Chunk) error {
		for i := range batch {
			tally.Add(batch[i].Payload)
		}
		return nil
	}))
}

func (h *Hub) Stored(ctx context.Context) int64 { return int64(h.Status(ctx).StoredTotal) }

// Status waits for the hub to answer, which it may not do yet when its port opens.
func (h *Hub) Status(ctx context.Context) client.HubStatus {
	var hubs []client.HubStatus
	var err error
	Await(ctx, func() bool {
		hubs, err = client.Status(ctx, h.options())
		return !errors.Is(err, client.ErrNoHub)
	})
	return Get(hubs, err)[0]
}
