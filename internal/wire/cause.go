package wire

// A CauseKind says what a [Cause] is. More may come, so a reader takes one that it
// does not know for [OtherCause].
type CauseKind string

// The kinds of cause.
const (
	Unheard    CauseKind = "unheard"     // no message has matched the filters
	FailedTest CauseKind = "failed_test" // the last one that did failed where
	UnderWay   CauseKind = "under_way"   // a clock runs, from is awaited, or a count has begun
	TooEarly   CauseKind = "too_early"   // one came before the wait was armed, or is retained
	OtherTopic CauseKind = "other_topic" // one came on a topic that differs in letter case or by dots
	Refused    CauseKind = "refused"     // a publish that they match was refused
	OtherCause CauseKind = "other"
)

// A Cause is one part of a reason, for programs.
type Cause struct {
	Kind       CauseKind `json:"kind"`
	Conditions []int     `json:"conditions,omitempty"` // the indexes of those that it is about
	Progress   bool      `json:"progress,omitempty"`   // Text says how far they have got
	Text       string    `json:"text"`
}
