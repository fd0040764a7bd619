// The order of the fields in each cell's body, and their encoding: little-endian, with no padding.
// encoding/binary can do the same by reflection, for which the single file has no room.

package segment

import "slices"

// checkpointBytes is the size of a checkpoint without its bitmap.
var checkpointBytes = len(encodeFields(new(checkpoint).fields()))

func (i *identity) fields(version uint32) []any {
	if version < smallestChunkVersion {
		return []any{&i.Salt, &i.SegmentBytes}
	}
	return []any{&i.Salt, &i.SegmentBytes, &i.SmallestChunkBytes}
}

func (s *summary) fields() []any {
	return []any{&s.Generation, &s.FirstSeq, &s.LastSeq, &s.FirstArrivalNs, &s.LastArrivalNs, &s.LastRunningMs, &s.Records, &s.End}
}

func (h *header) fields(version uint32) []any {
	return slices.Concat(h.identity.fields(version), []any{&h.Number, &h.Sealed}, h.summary.fields())
}

func (c *checkpoint) fields() []any { return append([]any{&c.Number}, c.summary.fields()...) }

func (s *state) fields(version uint32) []any {
	return append(s.identity.fields(version), &s.Segments, &s.Starts, &s.SeqCeiling, &s.Last.Seq, &s.Last.ArrivalNs, &s.Last.RunningMs, &s.Clean)
}

func encodeFields(fields []any) (body []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case *uint64:
			body = le.AppendUint64(body, *field)
		case *int64:
			body = le.AppendUint64(body, uint64(*field))
		case *uint32:
			body = le.AppendUint32(body, *field)
		case *bool:
			body = append(body, 0)
			if *field {
				body[len(body)-1] = 1
			}
		default:
			panic("segment: a field of an unknown type")
		}
	}
	return body
}

// decodeFields returns how many bytes the fields take. If body has fewer, it sets none of them.
func decodeFields(body []byte, fields []any) (size int, whole bool) {
	size = len(encodeFields(fields))
	if len(body) < size {
		return 0, false
	}
	for _, field := range fields {
		switch field := field.(type) {
		case *uint64:
			*field, body = le.Uint64(body), body[8:]
		case *int64:
			*field, body = int64(le.Uint64(body)), body[8:]
		case *uint32:
			*field, body = le.Uint32(body), body[4:]
		case *bool:
			*field, body = body[0] != 0, body[1:]
		}
	}
	return size, true
}
