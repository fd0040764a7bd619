// Network messages, as one type for all their kinds.

package codec

const (
	idInterest      = 0x19
	idResponseFinal = 0x1a
	idResponse      = 0x1b
	idRequest       = 0x1c
	idPush          = 0x1d
	idDeclare       = 0x1e
	idNetworkOAM    = 0x1f

	// These are the ids of the bodies that a Push, a Request or a Response holds.
	idPut    = 0x01
	idDelete = 0x02
	idQuery  = 0x03
	idReply  = 0x04
	idError  = 0x05

	// idDeclareFinal stands apart. Any other declaration's id is twice its Subject, and one more to take it back.
	idDeclareFinal = 0x1a

	// The two flags of a first byte mean something else in each kind of message.
	flagSuffix        = flagLow
	flagSendersScope  = flagMid
	flagInterest      = flagLow
	flagTimestamp     = flagLow
	flagEncoding      = flagMid
	flagConsolidation = flagLow
	flagParameters    = flagMid

	extQoS               = 0x1 | shapeInt
	extNode              = 0x3 | shapeInt | mandatory
	extTarget            = 0x4 | shapeInt | mandatory
	extTimeout           = 0x6 | shapeInt
	extSource            = 0x1 | shapeData
	extSharedMemory      = 0x2 | mandatory
	extQuerySharedMemory = 0x4
	extPutAttachment     = 0x3 | shapeData
	extDeleteAttachment  = 0x2 | shapeData
	extQueryPayload      = 0x3 | shapeData
	extQueryAttachment   = 0x5 | shapeData
	extUndeclaredKey     = 0xf | shapeData | mandatory

	// These are the bits of an interest's options, beside one for each Subject.
	optionKey          = 0x10
	optionSuffix       = 0x20
	optionSendersScope = 0x40
	optionAggregate    = 0x80

	noConsolidation = 1
)

// Kind tells network messages apart.
type Kind uint8

const (
	// Ignored is what routers tell each other.
	Ignored Kind = iota
	// Push is a put or a delete.
	Push
	// Request is a get, Response one reply to it, and ResponseFinal the end of its replies.
	Request
	Response
	ResponseFinal
	Declare
	Undeclare
	// DeclareFinal ends the declarations that answer an interest.
	DeclareFinal
	// Interest asks for declarations, or with neither Current nor Future ends an earlier one.
	Interest
)

// HasPayload reports whether messages of this kind carry a payload.
func (k Kind) HasPayload() bool { return k == Push || k == Request || k == Response }

// Subject is what a declaration is about.
type Subject uint8

const (
	// Scope is a number that stands for the start of a key.
	Scope Subject = iota
	Subscriber
	Queryable
	// Token is a sign of liveliness.
	Token
	// Subjects is how many there are.
	Subjects
)

// Target says which queryables a get is for.
type Target uint8

const (
	BestMatching Target = iota
	All
	AllComplete
)

// QoS is how a message travels: its priority in the low three bits, and the flags below.
type QoS uint8

const (
	// Block has the message wait for room in a full queue, where it would be dropped.
	Block QoS = 0x08
	// Express sends it without waiting to fill a wire batch.
	Express QoS = 0x10

	defaultQoS = QoS(Data)
)

// Priority is the queue that the message takes.
func (q QoS) Priority() Priority { return Priority(q % Priorities) }

// A Message is a network message. Fields that its Kind does not have are zero.
type Message struct {
	Kind Kind
	QoS  QoS
	// ID is that of a request, a declaration or an interest.
	ID uint32

	// The key is Key, after whatever Scope was declared to stand for. Only messages that are read have a scope.
	Key          []byte
	Scope        uint16
	SendersScope bool

	Payload, Attachment, Parameters []byte
	Delete, Error                   bool
	Target                          Target
	TimeoutMs                       uint64
	// SharedMemory says that the payload is in shared memory, which is never agreed on a link. It cannot be read.
	SharedMemory bool
	// Body is the encoded part that a relay passes on as it came, with the timestamp and the encoding.
	Body []byte

	Subject Subject
	// Answers says that a declaration answers the interest InterestID.
	Answers    bool
	InterestID uint32

	// Wants has a bit for each Subject that an interest is in. An interest with no key is for every key.
	Wants uint8
	// Current asks for what is declared now, and Future for what comes and goes later.
	Current, Future bool
	// Aggregate asks for one declaration under the interest's own key, however many match.
	Aggregate bool
}
