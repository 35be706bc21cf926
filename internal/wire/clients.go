package wire

import "time"

// A Clients is a request on the clients topic.
type Clients struct {
	Envelope
	Cursor   int
	Limit    int
	ClientID string // only that client, with its details and refusals
	User     string // only that user's
	Offline  bool   // only the sessions without a connection
	Queued   bool   // only those with a queue
	Refused  bool   // the latest refusals, in place of sessions
}

var clientsFields = []string{
	"client_id", "user", "offline", "queued", "refused", "cursor", "limit", "reply_to", "id",
}

// Clients reads a request on the clients topic.
func (p Parser) Clients(payload []byte) (Clients, *Error) {
	r := reader{Parser: p}
	c := Clients{Limit: DefaultPageLength}
	r.request(payload, clientsFields, func(f field) {
		switch f.name {
		case "client_id":
			c.ClientID = r.text(f)
		case "user":
			c.User = r.text(f)
		case "offline":
			c.Offline = r.flag(f)
		case "queued":
			c.Queued = r.flag(f)
		case "refused":
			c.Refused = r.flag(f)
		case "cursor":
			c.Cursor = r.cursor(f)
		case "limit":
			c.Limit = min(r.count(f), MaxPageLength)
		default:
			r.envelope(&c.Envelope, f)
		}
	})
	if c.Refused && (c.Offline || c.Queued) {
		r.fail(BadRequest, "refused lists refusals, and offline and queued choose sessions; ask for one or the other")
	}
	return c, r.err
}

// A Roster is the answer to a [Clients].
type Roster struct {
	Clients []Client `json:"clients"`
	Next    string   `json:"next,omitempty"`
	Total   int      `json:"total"`             // of the sessions that the user may see
	Bridges []Bridge `json:"bridges,omitempty"` // for admins, on the first page

	Departed []Client  `json:"departed,omitempty"` // of one client id: those whose sessions have ended
	Refusals []Refusal `json:"refusals,omitempty"` // the newest first
}

// A Client describes a session.
type Client struct {
	ID            string     `json:"client_id"`
	User          string     `json:"user,omitempty"`
	Connected     bool       `json:"connected"`
	Since         time.Time  `json:"since"`              // when it connected, or left
	Address       string     `json:"address,omitempty"`  // while it is connected
	Protocol      string     `json:"protocol,omitempty"` // "3.1", "3.1.1" or "5", while it is connected
	Persistent    bool       `json:"persistent,omitempty"`
	Subscriptions int        `json:"subscriptions"`
	Queued        int        `json:"queued"` // unsent or unacknowledged
	Dropped       int64      `json:"dropped"`
	Waits         int        `json:"waits"`
	Published     int64      `json:"published"`       // PUBLISH packets since the session, or the service, began
	Refused       int64      `json:"refused"`         // packets and filters in that time
	Left          *Departure `json:"left,omitempty"`  // its last connection, if that has ended
	Ended         bool       `json:"ended,omitempty"` // it has no session

	// Only in the answer for one client id.
	Filters []string `json:"filters,omitempty"`
	Topics  []Topic  `json:"topics,omitempty"`
}

// A Disconnect is a request on the disconnect topic.
type Disconnect struct {
	Envelope
	ClientID string
	User     string // empty for the requester's own or, from an admin, the only one that has ClientID
	Forget   bool
}

var disconnectFields = []string{"client_id", "user", "forget", "reply_to", "id"}

// Disconnect reads a request on the disconnect topic.
func (p Parser) Disconnect(payload []byte) (Disconnect, *Error) {
	r := reader{Parser: p}
	var d Disconnect
	r.request(payload, disconnectFields, func(f field) {
		switch f.name {
		case "client_id":
			d.ClientID = r.text(f)
		case "user":
			d.User = r.text(f)
		case "forget":
			d.Forget = r.flag(f)
		default:
			r.envelope(&d.Envelope, f)
		}
	})
	if d.ClientID == "" {
		r.fail(BadRequest, `name the client, as in "client_id":"plug7"`)
	}
	return d, r.err
}

// A Disconnection is the answer to a [Disconnect]. Both are 0 for an unknown client.
type Disconnection struct {
	Disconnected int `json:"disconnected"`
	Forgotten    int `json:"forgotten"`
}
