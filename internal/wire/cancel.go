package wire

// A Cancel is a request on the cancel topic. Its ID, if any, names the wait.
type Cancel struct {
	Envelope
	Target string // the reply topic of the waits to end, if that is not ReplyTo
	Queue  string // the queue to end, in place of any wait
	User   string // whose queue that is, if not the sender's
	Ack    bool

	IDPrefix *string // if set, the waits whose ids begin so end, and ID only marks the answer
}

var cancelFields = []string{"reply_to", "id", "ack", "target", "queue", "user", "id_prefix"}

// Cancel reads a request on the cancel topic.
func (p Parser) Cancel(payload []byte) (Cancel, *Error) {
	r := reader{Parser: p}
	var c Cancel
	r.request(payload, cancelFields, func(f field) {
		switch f.name {
		case "ack":
			c.Ack = r.flag(f)
		case "target":
			c.Target = r.text(f)
		case "id_prefix":
			c.IDPrefix = new(r.name(f))
		case "queue":
			c.Queue = r.label(f)
		case "user":
			c.User = r.label(f)
		default:
			r.envelope(&c.Envelope, f)
		}
	})
	switch {
	case c.Queue != "" && c.Target != "":
		r.fail(BadRequest, "queue and target exclude each other: one ends a queue, and the other names waits")
	case c.Queue != "" && c.IDPrefix != nil:
		r.fail(BadRequest, "queue and id_prefix exclude each other: one ends a queue, and the other names waits")
	case c.Queue == "" && c.User != "":
		r.fail(BadRequest, "user says whose queue is to end, so it needs queue")
	}
	return c, r.err
}
