package wire

// A Cancel is a request on the cancel topic. Its ID, if any, names the wait.
type Cancel struct {
	Envelope
	Target string // the reply topic of the waits to end, if that is not ReplyTo
	Ack    bool
}

var cancelFields = []string{"reply_to", "id", "ack", "target"}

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
		default:
			r.envelope(&c.Envelope, f)
		}
	})
	return c, r.err
}
