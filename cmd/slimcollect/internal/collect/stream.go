// Walks an answer of the shape {"LIST":[ITEM,…],"NAME":NUMBER} one item at a time, in bounded memory.

package collect

import (
	"errors"
	"fmt"
	"io"

	json "github.com/go-json-experiment/json/v1" // as encoding/json, and several times faster on long strings

	"slimhub/internal/program"
)

// fieldsMax bounds the fields of an answer, so that one with no end of them is refused.
const fieldsMax = 64

var errNotAnObject = errors.New("the answer is not a JSON object (an HTML page? check the node's URL)")

type stream struct {
	*json.Decoder
	source *meteredReader
}

func newStream(body io.Reader, itemBytesMax int64) stream {
	source := &meteredReader{body: body, itemBytesMax: itemBytesMax}
	return stream{json.NewDecoder(source), source}
}

// allowItem lets the decoder read one item's worth past where it stands.
func (s stream) allowItem() { s.source.stop = s.InputOffset() + s.source.itemBytesMax }

// walk calls item, which must decode one value, for each element of the list. It returns the number.
// Other fields are decoded into optional, if that has a place for them.
func (s stream) walk(listKey, numberKey string, optional map[json.Token]any, item func() error) (int64, error) {
	s.allowItem()
	var syntax *json.SyntaxError
	if token, err := s.Token(); err != nil && !errors.As(err, &syntax) {
		return 0, explain(err)
	} else if token != json.Delim('{') {
		return 0, errNotAnObject
	}

	var number *int64
	listed := false
	for fields := 0; s.More(); fields++ {
		key, err := s.Token()
		switch {
		case err != nil:
		case fields == fieldsMax:
			err = fmt.Errorf("the answer has over %d fields", fieldsMax)
		case key == listKey && listed:
			err = fmt.Errorf("the answer has %q twice", listKey)
		case key == listKey:
			listed, err = true, s.walkList(listKey, item)
		case key == numberKey:
			err = s.Decode(&number)
		case optional[key] != nil:
			err = s.Decode(optional[key])
		default:
			err = s.Decode(new(json.RawMessage))
		}
		if err != nil {
			return 0, explain(err)
		}
	}
	if _, err := s.Token(); err != nil {
		return 0, explain(err)
	}
	// Reading to the end is what checks the gzip checksum and the HTTP length.
	if _, err := s.Token(); err == nil {
		return 0, errors.New("the answer goes on after its end")
	} else if !errors.Is(err, io.EOF) {
		return 0, explain(err)
	}
	if !listed || number == nil {
		return 0, fmt.Errorf("the answer lacks %q or %q: is this an NHSP node?", listKey, numberKey)
	}
	return *number, nil
}

func (s stream) walkList(key string, item func() error) error {
	if token, err := s.Token(); err != nil {
		return err
	} else if token != json.Delim('[') {
		return fmt.Errorf("%q is not a list", key)
	}
	for s.allowItem(); s.More(); s.allowItem() {
		if err := item(); err != nil {
			return err
		}
	}
	_, err := s.Token()
	return err
}

// explain puts the decoder's errors in the user's terms, and leaves others as they are.
func explain(err error) error {
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.As(err, &syntax) && syntax.Error() == "unexpected end of JSON input":
		return errors.New("the answer was cut off")
	case errors.As(err, &syntax):
		return fmt.Errorf("the answer is broken JSON: %w", err)
	case errors.As(err, &mismatch):
		return fmt.Errorf("the answer has a value of the wrong type: %.40s in place of %q", mismatch.Value, mismatch.Field)
	}
	return err
}

// A meteredReader fails once it has been read up to stop, which ends an endless value.
type meteredReader struct {
	body         io.Reader
	itemBytesMax int64
	offset, stop int64
	err          error // err is the body's. It is kept, since the decoder drops one that comes with data.
}

// Read fills p. The decoder scans a run of white space again after every read,
// which is quadratic with short reads and linear with ones that fill its doubling buffer.
func (m *meteredReader) Read(p []byte) (n int, err error) {
	if m.offset >= m.stop && m.err == nil {
		return 0, fmt.Errorf("the answer has a value over %s (--max-record), or never ends", program.Size(m.itemBytesMax))
	}
	p = p[:min(int64(len(p)), m.stop-m.offset)]
	for n < len(p) && m.err == nil {
		var got int
		got, m.err = m.body.Read(p[n:])
		n += got
	}
	m.offset += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, m.err
}
