// Writing network messages. Keys go out whole, since no scope is ever declared.

package codec

// AppendHead encodes the message up to its payload or Body, and returns that as tail, so that the
// caller need not copy it. A get's attachment is written only as part of a Body.
func (m *Message) AppendHead(b []byte) (head, tail []byte) {
	extensions := chain{len(b)}
	switch m.Kind {
	case Push:
		b = appendKey(append(b, idPush|flagSuffix), m.Key)
	case Request:
		b = appendKey(appendUint(append(b, idRequest|flagSuffix), uint64(m.ID)), m.Key)
	case Response:
		b = appendKey(appendUint(append(b, idResponse|flagSuffix), uint64(m.ID)), m.Key)
	case ResponseFinal:
		b = appendUint(append(b, idResponseFinal), uint64(m.ID))
	case Interest:
		b = m.appendInterest(b)
	default:
		b = append(b, idDeclare|flagIf(m.Answers, flagInterest))
		if m.Answers {
			b = appendUint(b, uint64(m.InterestID))
		}
	}
	if m.QoS != defaultQoS {
		b = extensions.addUint(b, extQoS, uint64(m.QoS))
	}
	if m.Target != BestMatching {
		b = extensions.addUint(b, extTarget, uint64(m.Target))
	}
	if m.TimeoutMs != 0 {
		b = extensions.addUint(b, extTimeout, m.TimeoutMs)
	}
	if m.Body != nil {
		return b, m.Body
	}
	return m.appendBody(b), m.Payload
}

func appendKey(b, key []byte) []byte { return appendCounted(append(b, 0), key) }

func (m *Message) appendBody(b []byte) []byte {
	switch m.Kind {
	case Push:
		return m.appendSample(b)
	case Request:
		return m.appendQuery(b)
	case Response:
		if m.Error {
			return appendUint(append(b, idError), uint64(len(m.Payload)))
		}
		return m.appendSample(append(b, idReply))
	case Declare:
		return appendKey(appendUint(append(b, 2*byte(m.Subject)|flagSuffix), uint64(m.ID)), m.Key)
	case Undeclare:
		return appendUint(append(b, 2*byte(m.Subject)+1), uint64(m.ID))
	case DeclareFinal:
		return append(b, idDeclareFinal)
	}
	return b
}

func (m *Message) appendSample(b []byte) []byte {
	id, attachment := byte(idPut), byte(extPutAttachment)
	if m.Delete {
		id, attachment = idDelete, extDeleteAttachment
	}
	extensions := chain{len(b)}
	b = append(b, id)
	if len(m.Attachment) > 0 {
		b = extensions.addData(b, attachment, m.Attachment)
	}
	if m.Delete {
		return b
	}
	return appendUint(b, uint64(len(m.Payload)))
}

func (m *Message) appendQuery(b []byte) []byte {
	extensions := chain{len(b)}
	b = append(b, idQuery|flagConsolidation|flagIf(len(m.Parameters) > 0, flagParameters), noConsolidation)
	if len(m.Parameters) > 0 {
		b = appendCounted(b, m.Parameters)
	}
	if len(m.Payload) > 0 {
		const rawBytes = 0 // the encoding, which counts toward the length
		b = append(extensions.addUint(b, extQueryPayload, uint64(len(m.Payload))+1), rawBytes)
	}
	return b
}

func (m *Message) appendInterest(b []byte) []byte {
	b = appendUint(append(b, idInterest|flagIf(m.Current, flagLow)|flagIf(m.Future, flagMid)), uint64(m.ID))
	if !m.Current && !m.Future {
		return b
	}
	options := m.Wants | flagIf(m.Aggregate, optionAggregate)
	if len(m.Key) == 0 {
		return append(b, options)
	}
	return appendKey(append(b, options|optionKey|optionSuffix), m.Key)
}
