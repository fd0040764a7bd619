// Examples, and a test that runs them against a real hub.

package client_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

var endpoints = []string{"tcp/127.0.0.1:7447"}

func ExampleSender() {
	ctx := context.Background()
	sender, err := client.NewSender(client.SenderOptions{Options: client.Options{Connect: endpoints}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = sender.Close() }()

	for _, reading := range []string{"21.5 C", "21.7 C"} {
		digest := sha256.Sum256([]byte(reading))
		if err := sender.Send(ctx, client.ID(digest[:16]), []byte(reading)); err != nil {
			log.Fatal(err)
		}
	}
	if err := sender.Flush(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("both are on a hub's disk")
}

func ExampleConsume() {
	options := client.ConsumerOptions{Options: client.Options{Connect: endpoints}, UntilDrained: true}
	err := client.Consume(context.Background(), options, func(chunks []client.Chunk) error {
		for _, chunk := range chunks {
			fmt.Printf("%x from %s: %s\n", chunk.ID, chunk.Hub, chunk.Payload)
		}
		return nil // a real handler syncs first: the hub now lets go of these
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleStatus() {
	hubs, err := client.Status(context.Background(), client.Options{Connect: endpoints})
	if err != nil {
		log.Fatal(err)
	}
	for _, hub := range hubs {
		fmt.Println(hub.HubID, hub.Level, hub.PendingChunks)
	}
}

func TestTheExamplesRun(t *testing.T) {
	hub := hubproc.Start(t, "a")
	endpoints = []string{hub.Endpoint}
	ExampleSender()
	ExampleStatus()
	ExampleConsume()
	if status := hub.Status(); status.StoredTotal != 2 || status.ConfirmedTotal != 2 {
		t.Errorf("after the examples: %+v", status)
	}
}
