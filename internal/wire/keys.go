// The contract's keys: builders and parsers.

package wire

import (
	"bytes"
	"errors"
)

// AnyHub stands for the hub's id in a consumer's key or a status request.
const AnyHub = "*"

// Key expressions that belong to no one hub.
const (
	SharedKeys = sharedPrefix + "**" // chunks for every hub that hears them
	AckKeys    = ackPrefix + "*"
	NackKeys   = nackPrefix + "*"
)

const (
	root           = "slim/"
	sharedPrefix   = root + "sync/chunks/"
	ackPrefix      = root + "sync/ack/"
	nackPrefix     = root + "sync/nack/"
	framePrefix    = root + "hub/backpressure/"
	inMiddle       = "/in/"
	deliveryMiddle = "/sync/chunks/"
)

var errKey = errors.New("the key does not have the expected form")

// InKeys matches the chunks addressed to hub. It is wider than a well-formed
// key, so that a malformed one reaches the hub and is answered.
func InKeys(hub string) string { return root + hub + inMiddle + "**" }

// HubKeys matches every key that names hub after the root.
func HubKeys(hub string) string { return root + hub + "/**" }

// DeliveryKeys is what a consumer subscribes to.
func DeliveryKeys(hub string) string { return root + hub + "/sync/**" }

// PullKey is the key of a pull. It also matches every delivery key of hub.
func PullKey(hub string) string { return root + hub + deliveryMiddle + "*" }

// PullEndKey is the key of a pull's last reply.
func PullEndKey(hub string) string { return root + hub + deliveryMiddle + "end" }

// ConsumedKey takes confirmations.
func ConsumedKey(hub string) string { return root + hub + "/consumed" }

// ReplayKey restarts delivery from the oldest pending chunk.
func ReplayKey(hub string) string { return root + hub + "/replay" }

// StatusKey is answered with a [Status].
func StatusKey(hub string) string { return root + hub + "/status" }

// LossesKey is answered with a JSON array of [Loss].
func LossesKey(hub string) string { return root + hub + "/losses" }

// FrameKey carries the [Frame]s of hub.
func FrameKey(hub string) string { return framePrefix + hub }

// AppendAckKey appends the key of a chunk's ACK.
func AppendAckKey(dst []byte, id ID) []byte { return AppendID(append(dst, ackPrefix...), id) }

// AppendNackKey appends the key of a chunk's NACK.
func AppendNackKey(dst []byte, id ID) []byte { return AppendID(append(dst, nackPrefix...), id) }

// AppendInKey appends the key that sends a chunk to one hub.
func AppendInKey(dst []byte, hub string, id ID) []byte { return appendHubKey(dst, hub, inMiddle, id) }

// AppendDeliveryKey appends the key on which hub delivers a chunk.
func AppendDeliveryKey(dst []byte, hub string, id ID) []byte {
	return appendHubKey(dst, hub, deliveryMiddle, id)
}

func appendHubKey(dst []byte, hub, middle string, id ID) []byte {
	return AppendID(append(append(append(dst, root...), hub...), middle...), id)
}

// ParseSharedKey reads slim/sync/chunks/{anything…}/{id}, and drops the middle.
func ParseSharedKey(key []byte) (ID, error) {
	rest, ok := bytes.CutPrefix(key, []byte(sharedPrefix))
	if !ok {
		return ID{}, errKey
	}
	return ParseID(rest[bytes.LastIndexByte(rest, '/')+1:])
}

// ParseAckKey reads slim/sync/ack/{id}.
func ParseAckKey(key []byte) (ID, error) { return parseIDAfter(key, ackPrefix) }

// ParseNackKey reads slim/sync/nack/{id}.
func ParseNackKey(key []byte) (ID, error) { return parseIDAfter(key, nackPrefix) }

// ParseInKey reads slim/{hub}/in/{id}. Neither part may be a wildcard.
func ParseInKey(key []byte) (hub []byte, id ID, err error) { return parseHubKey(key, inMiddle) }

// ParseDeliveryKey reads slim/{hub}/sync/chunks/{id}. Neither part may be a wildcard.
func ParseDeliveryKey(key []byte) (hub []byte, id ID, err error) {
	return parseHubKey(key, deliveryMiddle)
}

// ParseFetchKey reads the key of a get for chunks, in which the hub may be
// [AnyHub]: a pull if it ends in "*", else a request for the chunk id.
func ParseFetchKey(key []byte) (id ID, pull bool, err error) {
	hub, rest, err := cutHub(key)
	if err != nil && string(hub) != AnyHub {
		return ID{}, false, err
	}
	if string(rest) == deliveryMiddle+"*" {
		return ID{}, true, nil
	}
	id, err = parseIDAfter(rest, deliveryMiddle)
	return id, false, err
}

func parseHubKey(key []byte, middle string) (hub []byte, id ID, err error) {
	hub, rest, err := cutHub(key)
	if err == nil {
		id, err = parseIDAfter(rest, middle)
	}
	if err != nil {
		return nil, ID{}, err
	}
	return hub, id, nil
}

// cutHub splits slim/{hub}/… before its second slash. It returns both parts
// even if hub is not a valid id.
func cutHub(key []byte) (hub, rest []byte, err error) {
	rest, ok := bytes.CutPrefix(key, []byte(root))
	slash := bytes.IndexByte(rest, '/')
	if !ok || slash < 0 {
		return nil, nil, errKey
	}
	return rest[:slash], rest[slash:], CheckHubID(rest[:slash])
}

func parseIDAfter(key []byte, prefix string) (ID, error) {
	digits, ok := bytes.CutPrefix(key, []byte(prefix))
	if !ok {
		return ID{}, errKey
	}
	return ParseID(digits)
}
