// Zenoh samples, as a stream carries them.

package format

import "encoding/binary"

const (
	// SampleBytesMax bounds an encoded sample, which both ends hold in memory.
	SampleBytesMax = 8 << 20
	// fragmentsMax is more than the pieces of the largest sample.
	fragmentsMax = SampleBytesMax/ChunkBytesMax + 8
)

// A Sample is a Zenoh put or delete.
type Sample struct {
	Key, Payload, Attachment []byte
	Delete                   bool
}

type sampleHeader struct {
	Delete                                  bool
	KeyBytes, AttachmentBytes, PayloadBytes uint32
}

// EncodedBytes is how much Append adds.
func (s Sample) EncodedBytes() int {
	return binary.Size(sampleHeader{}) + len(s.Key) + len(s.Attachment) + len(s.Payload)
}

// Append encodes the sample.
func (s Sample) Append(to []byte) []byte {
	to = appendStruct(to, &sampleHeader{s.Delete, uint32(len(s.Key)), uint32(len(s.Attachment)), uint32(len(s.Payload))})
	return append(append(append(to, s.Key...), s.Attachment...), s.Payload...)
}

// ParseSample returns the first sample of data, whose bytes it shares.
func ParseSample(data []byte) (Sample, error) {
	var h sampleHeader
	size, err := binary.Decode(data, binary.BigEndian, &h)
	rest := data[size:]
	if err != nil || uint64(h.KeyBytes)+uint64(h.AttachmentBytes)+uint64(h.PayloadBytes) > uint64(len(rest)) {
		return Sample{}, errCutShort
	}
	key, rest := rest[:h.KeyBytes], rest[h.KeyBytes:]
	attachment, rest := rest[:h.AttachmentBytes], rest[h.AttachmentBytes:]
	return Sample{Key: key, Payload: rest[:h.PayloadBytes], Attachment: attachment, Delete: h.Delete}, nil
}
