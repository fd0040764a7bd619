// Command worker is a shared consumer whose handler always fails on one payload.
// It lists the id of each chunk that it has handled.
//
//	worker ENDPOINT PAYLOAD
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"slimhub/client"
)

func main() {
	endpoint, poison := os.Args[1], os.Args[2]
	options := client.ConsumerOptions{Options: client.Options{Connect: []string{endpoint}}, Shared: true}
	log.Fatal(client.Consume(context.Background(), options, func(batch []client.Chunk) error {
		for i, chunk := range batch {
			if string(chunk.Payload) == poison {
				batch[i].LeavePending = true
			} else {
				fmt.Printf("handled %x\n", chunk.ID)
			}
		}
		return nil
	}))
}
