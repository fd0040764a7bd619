//go:build cgo && !purego && !goengine

// Matching: learning whether anyone subscribes to a key.

package zenohc

import (
	"errors"

	"github.com/BooleanCat/option"
	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
)

// zenoh-go gives this constant the wrong type.
const remoteOnly = zenoh.Locality(zenoh.LocalityRemote)

// WatchSubscribers implements [api.Session].
func (s *Session) WatchSubscribers(key string, changed func(matching bool)) (*api.Declaration, error) {
	return s.declare(key, func() (func(), error) {
		keyExpr, err := zenoh.NewKeyExpr(key)
		if err != nil {
			return nil, err
		}
		publisher, err := s.zenoh.DeclarePublisher(keyExpr, &zenoh.PublisherOptions{AllowedDestination: option.Some(remoteOnly)})
		if err != nil {
			return nil, err
		}
		done := make(chan struct{})
		listener, err := publisher.DeclareMatchingListener(zenoh.Closure[zenoh.MatchingStatus]{
			Call: func(status zenoh.MatchingStatus) { changed(status.Matching) },
			Drop: func() { close(done) },
		})
		if err != nil {
			publisher.Drop()
			return nil, err
		}
		return func() {
			listener.Drop()
			publisher.Drop()
			<-done
		}, nil
	})
}

// WatchQueryables implements [api.Session]. libzenohc does not say which keys match.
func (s *Session) WatchQueryables(string, func(string, bool)) (*api.Declaration, error) {
	return nil, errors.ErrUnsupported
}
