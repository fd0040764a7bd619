// Hello sends each of its words to a hub as a chunk, and then reads back whatever the hub holds.
//
//	hello tcp/127.0.0.1:7447 one two three
//
// It encrypts nothing. A real sender does, and makes its ids with a keyed hash.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"slimhub/client"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: hello ENDPOINT WORD...")
	}
	if err := run(client.Options{Connect: os.Args[1:2], Log: slog.Default()}, os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(hubs client.Options, words []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	sender, err := client.NewSender(client.SenderOptions{Options: hubs})
	if err != nil {
		return err
	}
	defer func() { _ = sender.Close() }() // Flush has the result that matters
	for _, word := range words {
		digest := sha256.Sum256([]byte(word))
		if err := sender.Send(ctx, client.ID(digest[:16]), []byte(word)); err != nil {
			return err
		}
	}
	if err := sender.Flush(ctx); err != nil { // nil means that every word is on a hub's disk
		return err
	}

	return client.Consume(ctx, client.ConsumerOptions{Options: hubs, UntilDrained: true}, func(chunks []client.Chunk) error {
		for _, chunk := range chunks {
			fmt.Printf("%s\n", chunk.Payload)
		}
		return nil // a real handler syncs first: the hub now lets go of these
	})
}
