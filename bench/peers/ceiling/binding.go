// The ceiling on plain zenoh-go, with Zenoh's defaults.

package main

import (
	"fmt"

	"github.com/BooleanCat/option"
	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/wire"
)

func serveWithBinding(endpoint string) error {
	config, err := zenoh.NewConfigFromStr(fmt.Sprintf(`{
		mode: "peer", listen: {endpoints: [%q]},
		scouting: {multicast: {enabled: false}, gossip: {enabled: false}},
		transport: {shared_memory: {enabled: false}},
	}`, endpoint))
	if err != nil {
		return err
	}
	session, err := zenoh.Open(config, nil)
	if err != nil {
		return err
	}
	defer session.Drop()

	ok := zenoh.NewZBytesFromString(wire.OK)
	options := &zenoh.PutOptions{
		Attachement:       option.Some(zenoh.NewZBytesFromString(hubID)),
		CongestionControl: option.Some(zenoh.CongestionControlBlock),
		Priority:          option.Some(zenoh.PriorityInteractiveHigh),
	}
	subscriber, err := session.DeclareSubscriber(keyExpr(wire.InKeys(hubID)), zenoh.Closure[zenoh.Sample]{Call: func(sample zenoh.Sample) {
		var buffer [64]byte
		check(session.Put(keyExpr(string(ackKey(buffer[:0], []byte(sample.KeyExpr().String())))), ok, options))
	}}, nil)
	if err != nil {
		return err
	}
	defer subscriber.Drop()

	statusKey := keyExpr(wire.StatusKey(hubID))
	queryable, err := session.DeclareQueryable(statusKey, zenoh.Closure[zenoh.Query]{Call: func(query zenoh.Query) {
		defer query.Drop()
		check(query.Reply(statusKey, zenoh.NewZBytes(status()), nil))
	}}, nil)
	if err != nil {
		return err
	}
	defer queryable.Drop()
	select {}
}

func keyExpr(key string) zenoh.KeyExpr {
	expr, err := zenoh.NewKeyExpr(key)
	check(err)
	return expr
}
