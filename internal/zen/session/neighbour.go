// A neighbour: what it is to this session, which rules apply to it, and what ends with its link.

package session

import (
	"encoding/hex"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

// A kind is what a neighbour is to this session, which follows from the roles of both.
type kind uint8

const (
	// A client asks for the declarations that it wants, and gets the messages that match its own.
	client kind = iota
	// A gateway is a client's peer or router, or a peer's router. It is sent every message and every
	// declaration, and is asked for the declarations that are of interest here.
	gateway
	// An equal is a peer's peer. Each tells the other all its declarations, unasked.
	equal
	// A member is a router's peer. It is served as a client is, but has clients of its own.
	member
)

type neighbour struct {
	session *Session
	link    *link.Link
	held    reservation
	// serial numbers the neighbours in the order in which they came.
	serial uint64
	// name is what the log calls it.
	name      string
	kind      kind
	dialled   bool
	policy    *access.Policy
	allowance allowance
	// openGets counts its gets that have not had their final response.
	openGets atomic.Int32
	// pace slows the goroutine that reads its link, and refreshPace the one that refreshes its aggregates.
	pace, refreshPace pace

	// The next group belongs to the goroutine that reads the link.

	scopes map[uint16]string
	// getsMax bounds its gets that are open at any one other neighbour.
	getsMax int
	// key is room to spell out a key that begins with a scope.
	key []byte
	// changes counts its declarations and interests, and their ends.
	changes int
	// overflowed says that the latest of those was left out, for having too many siblings.
	overflowed bool

	// Session.mu guards the next group.

	declared  map[declarationID]*route
	interests map[uint32]interest
	// wanted holds the same interests, by key.
	wanted interestSet
	// told holds what this session has declared to it, and under which id.
	told       map[declarationKey]uint32
	lastToldID uint32
	// aggregatesStale says that a declaration under one of its aggregates has come or gone,
	// and refreshing that a goroutine is seeing to that.
	aggregatesStale, refreshing bool
	declaredBytes               int
	// ended says that its link has ended, so that it is told and charged nothing more.
	ended bool

	askedMu sync.Mutex
	// asked holds the gets that wait for its replies, by their id on this link. It is nil once the link has ended.
	asked     map[uint32]*get
	lastAsked uint32
	// askedBy counts those that were passed on, by the neighbour that asked.
	askedBy map[*neighbour]int
	// relayed holds its own gets that wait for other neighbours.
	relayed map[*get]struct{}
}

// hearsAll reports whether it is told every declaration, unasked.
func (n *neighbour) hearsAll() bool { return n.kind == gateway || n.kind == equal }

// isUplink reports whether its link leads away from this site.
func (n *neighbour) isUplink() bool { return n.dialled || n.kind == gateway }

// attach makes a neighbour of a new link, on which this session has the given role. It ends the link if it fails.
// A nil policy leaves the link to the file's rules.
func (s *Session) attach(l *link.Link, endpoint config.Endpoint, role codec.Role, held reservation, dialled bool, policy *access.Policy) (*neighbour, error) {
	if policy == nil {
		policy = s.policyFor(l, endpoint)
	}
	n := &neighbour{
		session: s, link: l, held: held, name: describe(l.Remote), dialled: dialled,
		policy: policy, allowance: nodeAllowance, getsMax: openGetsMax, asked: map[uint32]*get{},
	}
	switch theirs := l.Remote.Role; {
	case theirs == codec.Client:
		n.kind, n.allowance = client, clientAllowance
	case theirs < role:
		n.kind = gateway
	case theirs == role:
		n.kind = equal
	default:
		n.kind = member
	}
	memory := s.memory
	if n.policy.AllowsNothing() {
		memory, n.allowance = s.strangersMemory, strangerAllowance
	}
	l.Start(memory)
	s.lock()
	defer s.mu.Unlock()
	var err error
	if s.neighbours == nil {
		err = api.ErrClosed
	} else if l.Remote.Role == role && role != codec.Peer {
		err = errors.New("both sides of the link are a " + role.String())
	}
	if err != nil {
		l.Abort(err)
		return nil, err
	}
	s.lastSerial++
	n.serial, s.neighbours[n] = s.lastSerial, struct{}{}
	if n.hearsAll() {
		s.gateways = append(s.gateways, n)
		n.joinAudience(everything)
		s.introduce(n)
	}
	return n, nil
}

func describe(remote link.Remote) string {
	name := remote.Address.String()
	for _, known := range []string{remote.User, remote.CommonName} {
		if known != "" {
			name += " (" + known + ")"
		}
	}
	return name
}

func (s *Session) policyFor(l *link.Link, endpoint config.Endpoint) *access.Policy {
	id := slices.Clone(l.Remote.ID)
	slices.Reverse(id)
	peer := access.Peer{
		User: l.Remote.User, CommonName: l.Remote.CommonName, Protocol: endpoint.Protocol,
		ZID: strings.TrimLeft(hex.EncodeToString(id), "0"),
	}
	if local, ok := l.LocalAddress().(*net.TCPAddr); ok && s.config.Access.NeedsInterfaces() {
		var err error
		peer.Interfaces, err = interfacesWith(local.IP)
		if err != nil {
			// A rule that denies by interface must not be passed over.
			l.Abort(link.Broken("the access rules need its interface: %w", err))
			return (&access.Rules{}).For(peer)
		}
	}
	return s.config.Access.For(peer)
}

func interfacesWith(ip net.IP) (names []string, err error) {
	all, err := net.Interfaces()
	for i := 0; err == nil && i < len(all); i++ {
		var addresses []net.Addr
		addresses, err = all[i].Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.Equal(ip) {
				names = append(names, all[i].Name)
			}
		}
	}
	return names, err
}

// serve reads the link until it ends, takes back all that the neighbour had declared, and returns the cause.
func (n *neighbour) serve() error {
	cause, s := n.link.Receive(n), n.session
	s.lock()
	n.cutOff(cause)
	delete(s.neighbours, n)
	for _, listeners := range s.audience {
		delete(listeners, n)
	}
	s.gateways = slices.DeleteFunc(s.gateways, func(other *neighbour) bool { return other == n })
	for id := range n.declared {
		s.forget(n, id)
	}
	for id := range n.interests {
		n.withdraw(id)
		s.turn.spend(0)
	}
	s.release(n.held)
	s.unlockAndNotify()
	n.endGets()
	if cut := n.link.CutShort(); cut.WastedBytes > 0 && s.closing.Err() == nil {
		s.wastedBytes.Add(uint64(cut.WastedBytes))
		s.events.note(&s.events.cutShort, slog.LevelWarn, "a link ended in mid-message: a chunk that takes longer to cross than the link stays up never arrives",
			"peer", n.name, "wasted_bytes", cut.WastedBytes, "message_bytes", cut.LargestBytes)
	}
	return cause
}

func (es *events) linkOpened(n *neighbour) {
	es.note(&es.opened, slog.LevelInfo, "link opened", "peer", n.name, "role", n.link.Remote.Role.String())
}

func (es *events) linkEnded(n *neighbour, cause error) {
	if errors.Is(cause, link.ErrBroken) {
		es.note(&es.broken, slog.LevelWarn, "link closed", "peer", n.name, "cause", cause)
	} else if n.session.closing.Err() == nil {
		es.note(&es.closed, slog.LevelInfo, "link closed", "peer", n.name, "cause", cause)
	}
}

// allows applies the access rules, and counts a denial.
func (n *neighbour) allows(flow access.Flow, message access.Message, key []byte) bool {
	if n.policy.Allows(flow, message, key) {
		return true
	}
	if flow == access.Ingress {
		n.pace.owe(deniedCost)
	} else if n.dialled && n.policy == n.session.dialledPolicy() {
		return false // see api.Identity
	}
	es := &n.session.events
	if es.denied.count() {
		// The rest of a key may name a sender's files, which the hub must not record.
		parts := strings.SplitN(string(key), "/", 4)
		es.write(&es.denied, slog.LevelWarn, "the access rules denied a message", "peer", n.name,
			"flow", flow.String(), "message", message.String(), "key_start", strings.Join(parts[:min(len(parts), 3)], "/"))
	}
	return false
}

// send encodes a message for this neighbour, and counts it if it is dropped.
func (n *neighbour) send(m *codec.Message, whenFull link.WhenFull, flush bool) error {
	var room [192]byte
	head, tail := m.AppendHead(room[:0])
	err := n.link.Send(m.QoS.Priority(), head, tail, whenFull, flush)
	if errors.Is(err, link.ErrFull) {
		n.session.events.drop(n, "its link is behind, and the message may not wait")
	}
	return err
}

// tell sends a declaration or an interest. It fails only if the link has ended, which serve sees to.
func (n *neighbour) tell(m codec.Message) {
	m.QoS = codec.QoS(codec.Control) | codec.Block
	_ = n.send(&m, link.Force, false)
}
