// Delivery by push: the puts, and a consumer's request to begin again.

package zenoh

import (
	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func (f *Front) deliver() {
	var key, attachment []byte
	f.hub.Push(f.closing, func(c hub.Chunk) {
		key = wire.AppendDeliveryKey(key[:0], f.options.HubID, c.ID)
		attachment = wire.AppendAttachment(attachment[:0], c.Seq, c.ArrivalNs)
		// A delivery that fails is one more that is not confirmed, and comes again.
		_ = f.session.Put(key, c.Payload, attachment, zen.QoS{Priority: zen.Bulk, Block: true, OnlyToSubscribers: true})
	})
}

func (f *Front) onReplay(s zen.Sample) error {
	err := f.keys.replay.check(s.Key)
	if err == nil {
		f.hub.ReplayRequested()
	}
	return err
}
