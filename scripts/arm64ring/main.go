// Command arm64ring takes one turn at a ring that programs of different
// architectures share: `arm64ring DIR TURN`, with turns counted from 0. It checks
// all that the earlier turns left, then stores more chunks and confirms every other one.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"

	"slimhub/hub"
)

// chunksPerTurn fills several segments, so that sealed ones are read as well as the open one.
const chunksPerTurn = 300

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: arm64ring DIR TURN")
	}
	turn, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = takeTurn(os.Args[1], turn*chunksPerTurn)
	}
	if err != nil {
		log.Fatalf("%s, turn %d: %v", runtime.GOARCH, turn, err)
	}
	fmt.Printf("ok: on %s, turn %d found %d pending and as many confirmed chunks\n", runtime.GOARCH, turn, turn*chunksPerTurn/2)
}

func takeTurn(dir string, earlier int) error {
	options := hub.DefaultOptions()
	options.Dir, options.CapacityBytes, options.AckSlots, options.MinFreeBytes = dir, 64<<20, 4096, 0
	options.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	h, err := hub.Open(options)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	ran := make(chan error)
	go func() { ran <- h.Run(ctx) }()
	err = errors.Join(checkPending(h, earlier), putAll(h, earlier), confirmEven(h, earlier))
	stop()
	return errors.Join(err, <-ran, h.Close())
}

func chunk(n int) (id hub.ID, payload []byte) {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(n))
	payload = make([]byte, 1+n*7919%40000)
	_, _ = rand.NewChaCha8(seed).Read(payload) // never fails
	return hub.ID(seed[:]), payload
}

// checkPending wants the odd chunks of the earlier turns, in order, and no others.
func checkPending(h *hub.Hub, earlier int) error {
	n := 1
	for got, err := range h.Pending(0) {
		if err != nil {
			return err
		}
		if id, payload := chunk(n); got.ID != id || !bytes.Equal(got.Payload, payload) {
			return fmt.Errorf("seq %d is not chunk %d", got.Seq, n)
		}
		n += 2
	}
	if n != earlier+1 {
		return fmt.Errorf("%d chunks are pending, not %d", n/2, earlier/2)
	}
	return nil
}

type receipts chan hub.Receipt

func (r receipts) Answer(receipt hub.Receipt) { r <- receipt }

// putAll sends the earlier chunks again, which the index and the acknowledged set must know, and then new ones.
func putAll(h *hub.Hub, earlier int) error {
	answers := make(receipts, 1)
	for n := range earlier + chunksPerTurn {
		id, payload := chunk(n)
		h.Put(id, payload, answers)
		if got := <-answers; got.Refusal != "" || got.Duplicate != (n < earlier) {
			return fmt.Errorf("chunk %d: refusal %q, duplicate %v", n, got.Refusal, got.Duplicate)
		}
	}
	return nil
}

func confirmEven(h *hub.Hub, earlier int) error {
	var ids []hub.ID
	for n := earlier; n < earlier+chunksPerTurn; n += 2 {
		id, _ := chunk(n)
		ids = append(ids, id)
	}
	durable := make(chan error, 1)
	h.Confirm(ids, func(_ hub.Confirmation, err error) { durable <- err })
	return <-durable
}
