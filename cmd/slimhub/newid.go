// This file is the new-id verb: it makes a copied or restored ring a ring of its own.

package main

import (
	"context"

	"github.com/spf13/pflag"

	"slimhub/hub"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "new-id", rank: 64, operands: "DATA_DIR",
		summary: "give a restored or cloned ring an id of its own",
		about: `Gives a stopped hub's ring a new random id. Every chunk stays. Readers that remember a seq by the
ring's id then start from the oldest chunk, and miss none of those that the copy stores next.`,
		examples: `slimhub new-id /var/lib/slimhub`,
		setup: func(*pflag.FlagSet) action {
			return func(_ context.Context, operands []string) error {
				id, err := hub.NewRingID(hub.CheckOptions{Dir: operands[0]})
				if err != nil {
					return err
				}
				return printOut("the ring's id is now " + wire.FormatID(id) + "\n")
			}
		},
	})
}
