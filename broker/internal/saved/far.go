package saved

// A FarSession is what one of the configuration's bridges has left on the far broker.
type FarSession struct {
	URL      string   `json:"url"`
	ClientID string   `json:"client_id"`
	MQTT5    bool     `json:"mqtt5,omitempty"`
	Filters  []string `json:"filters"`
	Labelled bool     `json:"labelled,omitempty"` // each has a subscription identifier
	// FetchRefused says that the far broker grants the filters in no other spelling.
	FetchRefused bool `json:"fetch_refused,omitempty"`
	// Markers are further filters, whose absence shows that the session is a new one.
	Markers []string `json:"markers,omitempty"`
	// InDoubt names the messages that were published here, and that the far broker may send again.
	InDoubt []byte `json:"in_doubt,omitempty"`
	// Closed says that InDoubt names all of them. A crash leaves it false.
	Closed bool `json:"closed,omitempty"`
}
