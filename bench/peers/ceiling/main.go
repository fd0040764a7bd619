// Ceiling ACKs every chunk and stores none: the most that a hub on Zenoh could do.
// It speaks just enough of the contract for the client package to send to it.
package main

import (
	"encoding/json"
	"log"
	"os"
	"sync/atomic"

	"slimhub/internal/wire"
)

const hubID = "ceiling"

var acked atomic.Uint64

func main() {
	paths := map[string]func(endpoint string) error{"zenoh-go": serveWithBinding, "zen": serveWithZen}
	if len(os.Args) != 3 || paths[os.Args[1]] == nil {
		log.Fatal("usage: ceiling zenoh-go|zen ENDPOINT")
	}
	check(paths[os.Args[1]](os.Args[2]))
}

// ackKey counts the chunk that came on key, and appends the key of its ACK to dst.
func ackKey(dst, key []byte) []byte {
	_, id, err := wire.ParseInKey(key)
	check(err)
	acked.Add(1)
	return wire.AppendAckKey(dst, id)
}

func status() []byte {
	text, err := json.Marshal(wire.Status{HubID: hubID, Level: wire.Normal, MaxChunkBytes: 1 << 20, StoredTotal: acked.Load()})
	check(err)
	return text
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
