// Opening a link, from either side: TLS, Init and Open, and the password.
//
// The accepting side sends a random nonce. The dialling side proves its password by answering with
// the password's HMAC-SHA3-256, keyed by the nonce's eight little-endian bytes.

package link

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha3"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"net"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// wireBatchBytesMin leaves room for a header and some bytes of a message.
	wireBatchBytesMin = 64
	// DefaultLease is Zenoh's.
	DefaultLease = 10 * time.Second
	// slowestByteTime is that of 8 kbit/s, half the speed of the slowest link that is served.
	slowestByteTime = time.Millisecond
	// handshakeBytesMax bounds the bytes that earn a handshake more time. It is ample for two chains of certificates.
	handshakeBytesMax = 32 << 10
)

// ErrNoAnswer means that the other side neither finished the handshake nor refused it.
var ErrNoAnswer = errors.New("the handshake was not done")

// Options describe this side of a link.
type Options struct {
	Role codec.Role
	ID   []byte
	// Lease is how long this side may stay silent. Accept shortens it to the other side's, down to Zenoh's default:
	// a long one saves bytes only if both have it, and makes a frozen side slow to be found out.
	Lease time.Duration
	// Timeout is how long the handshake may take, beyond the time that its bytes need on the slowest link.
	Timeout        time.Duration
	WireBatchBytes int
	Priorities     bool

	// Bill and Cap may be nil.
	Bill *Bill
	Cap  *Cap

	TLS *tls.Config
	// CloseOnExpiry ends the link when the other side's certificate expires.
	CloseOnExpiry bool

	// User and Password are what Dial proves, if User is set.
	User, Password string
	// Passwords has each user that Accept lets in. If it is nil, Accept asks for none.
	Passwords map[string]string
	// Greeted, if set, is called by Accept once the other side has shown that it speaks Zenoh.
	Greeted func()
	// Admit is the last check before the link opens. Accept tells the other side of a [codec.CloseReason] in its error.
	Admit func(Remote) error
}

// Dial opens a link on a connection that this side made. It closes conn if it fails.
func Dial(conn net.Conn, o Options) (*Link, error) {
	return open(newSocket(conn, o, tls.Client), o, (*handshake).ask)
}

// Accept opens a link on a connection that the other side made. It closes conn if it fails.
func Accept(conn net.Conn, o Options) (*Link, error) {
	return open(newSocket(conn, o, tls.Server), o, (*handshake).answer)
}

type handshake struct {
	*Link
	options  Options
	firstSeq uint32
}

func open(s *socket, o Options, exchange func(*handshake) error) (*Link, error) {
	l := &Link{socket: s, lease: o.Lease, cap: o.Cap, done: make(chan struct{})}
	l.progress.L, l.Remote.Address, l.in.link = &l.mu, s.plain.RemoteAddr(), l
	finished, timedOut := make(chan struct{}), make(chan bool)
	go func() { timedOut <- s.closeIfLate(o.Timeout, finished) }()
	h := handshake{Link: l, options: o}
	err := h.secure()
	if err == nil {
		err = exchange(&h)
	}
	close(finished)
	if <-timedOut {
		err = fmt.Errorf("%w in %v", ErrNoAnswer, time.Since(s.opened).Round(o.Timeout/10))
	}
	if err != nil {
		s.close()
		return nil, err
	}
	for i := range l.queues {
		l.queues[i].nextSeq = h.firstSeq
	}
	return l, nil
}

// closeIfLate reports whether it closed the socket, because the handshake's time was up before it had finished.
func (s *socket) closeIfLate(timeout time.Duration, finished <-chan struct{}) bool {
	for {
		earned := time.Duration(min(s.read.Load()+s.written.Load(), handshakeBytesMax)) * slowestByteTime
		left := time.Until(s.opened.Add(timeout + earned))
		if left <= 0 {
			s.close()
			return true
		}
		select {
		case <-time.After(left):
		case <-finished:
			return false
		}
	}
}

func (h *handshake) secure() error {
	if h.socket.tls == nil {
		return nil
	}
	if err := h.socket.tls.Handshake(); err != nil {
		return fmt.Errorf("TLS: %w", err)
	}
	for i, certificate := range h.socket.tls.ConnectionState().PeerCertificates {
		if i == 0 {
			h.Remote.CommonName = firstCommonName(certificate)
		}
		if h.options.CloseOnExpiry && (i == 0 || certificate.NotAfter.Before(h.expiresAt)) {
			h.expiresAt = certificate.NotAfter
		}
	}
	return nil
}

// firstCommonName is the one that Zenoh takes for the role. Package x509 keeps the last.
func firstCommonName(certificate *x509.Certificate) string {
	for _, attribute := range certificate.Subject.Names {
		if attribute.Type.Equal([]int{2, 5, 4, 3}) {
			name, _ := attribute.Value.(string)
			return name
		}
	}
	return ""
}

func (h *handshake) offer() codec.Init {
	o := h.options
	return codec.Init{
		Role: o.Role, ID: o.ID, SeqWidth: codec.DefaultWidth, IDWidth: codec.DefaultWidth,
		WireBatchBytes: uint16(o.WireBatchBytes), Priorities: o.Priorities, Markers: true,
	}
}

// agree narrows this side's Init to what the other's allows, and applies the result to the link.
func (h *handshake) agree(ours *codec.Init, theirs codec.Init) error {
	ours.SeqWidth, ours.IDWidth = min(ours.SeqWidth, theirs.SeqWidth), min(ours.IDWidth, theirs.IDWidth)
	ours.WireBatchBytes = min(ours.WireBatchBytes, theirs.WireBatchBytes)
	ours.Priorities, ours.Markers = ours.Priorities && theirs.Priorities, theirs.Markers
	h.Remote.Role, h.Remote.ID = theirs.Role, bytes.Clone(theirs.ID)
	h.seqMask, h.RequestIDMax = ours.SeqWidth.Mask(), ours.IDWidth.Mask()
	h.wireBatchBytes, h.priorities, h.markers = int(ours.WireBatchBytes), ours.Priorities, ours.Markers
	h.firstSeq = uint32(random()) & h.seqMask
	switch {
	case h.wireBatchBytes < wireBatchBytesMin:
		return refusal{codec.Unsupported, fmt.Sprintf("wire batches of %d bytes are too small", h.wireBatchBytes)}
	case bytes.Equal(ours.ID, theirs.ID):
		return refusal{codec.DialledItself, "it has this node's own id"}
	}
	return nil
}

func (h *handshake) ask() error {
	h.dialled = true
	ours := h.offer()
	ours.Password = h.options.User != ""
	h.send(ours.Append(nil))
	theirs, err := receive(h, codec.ParseInit, true)
	if err != nil {
		return err
	}
	if err := h.agree(&ours, theirs); err != nil {
		return err
	}
	if err := h.options.Admit(h.Remote); err != nil {
		return err
	}
	request := codec.Open{Lease: h.lease, FirstSeq: h.firstSeq, Cookie: theirs.Cookie, Password: ours.Password}
	if ours.Password {
		if !theirs.Password {
			return errors.New("this side has a password, and the other side asks for none")
		}
		request.User, request.Proof = []byte(h.options.User), proof(theirs.Nonce, h.options.Password)
	}
	h.send(request.Append(nil))
	opened, err := receive(h, codec.ParseOpen, true)
	if err == nil && ours.Password && !opened.Password {
		return errors.New("the other side did not say that it accepts the password")
	}
	h.in.start(opened)
	return err
}

func (h *handshake) answer() error {
	request, err := h.examine()
	if err != nil {
		reason, ok := errors.AsType[codec.CloseReason](err)
		if !ok {
			reason = codec.Invalid
		}
		h.send(reason.Append(nil))
		return err
	}
	h.in.start(request)
	h.lease = min(h.lease, max(request.Lease, DefaultLease))
	h.send(codec.Open{Answer: true, Lease: h.lease, FirstSeq: h.firstSeq, Password: h.options.Passwords != nil}.Append(nil))
	return nil
}

// examine goes through the handshake up to the last answer.
func (h *handshake) examine() (request codec.Open, err error) {
	theirs, err := receive(h, codec.ParseInit, false)
	if err != nil {
		return request, err
	}
	if h.options.Greeted != nil {
		h.options.Greeted()
	}
	ours := h.offer()
	// The cookie lets a server keep no state until Open. This one keeps it, and only checks the echo.
	ours.Answer, ours.Cookie = true, binary.LittleEndian.AppendUint64(nil, random())
	ours.Password, ours.Nonce = h.options.Passwords != nil, random()
	if err := h.agree(&ours, theirs); err != nil {
		return request, err
	}
	if ours.Password && !theirs.Password {
		return request, errors.New("it has no password")
	}
	h.send(ours.Append(nil))
	request, err = receive(h, codec.ParseOpen, false)
	if err != nil {
		return request, err
	}
	if !bytes.Equal(request.Cookie, ours.Cookie) {
		return request, errors.New("it sent back another cookie")
	}
	if ours.Password {
		password, known := h.options.Passwords[string(request.User)]
		proven := hmac.Equal(request.Proof, proof(ours.Nonce, password))
		if !known {
			return request, errors.New("its user is unknown") // the name could be a mistyped password
		} else if !proven {
			return request, fmt.Errorf("the password of user %q is wrong", request.User)
		}
		h.Remote.User = string(request.User)
	}
	return request, h.options.Admit(h.Remote)
}

// send leaves a failure for the next read to report, since that also gets the other side's reason.
func (h *handshake) send(message []byte) {
	_ = h.socket.write([][]byte{appendWireBatch(nil, message)})
}

func receive[T any](h *handshake, parse func([]byte, bool) (T, error), answer bool) (message T, err error) {
	size, err := h.in.nextWireBatchSize()
	if err != nil {
		return message, err
	}
	if size > len(h.in.small) {
		return message, errors.New("it does not speak Zenoh here: is one side set up for TLS and the other not?")
	}
	batch, err := h.in.take(size)
	if err != nil {
		return message, err
	}
	return parse(batch, answer)
}

// A refusal has words for this side's log, and a reason for the other side.
type refusal struct {
	reason codec.CloseReason
	text   string
}

// Refusal returns an error for [Options.Admit].
func Refusal(reason codec.CloseReason, text string) error { return refusal{reason, text} }

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.reason }

func proof(nonce uint64, password string) []byte {
	mac := hmac.New(func() hash.Hash { return sha3.New256() }, binary.LittleEndian.AppendUint64(nil, nonce))
	mac.Write([]byte(password))
	return mac.Sum(nil)
}

func random() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return binary.LittleEndian.Uint64(b[:])
}
