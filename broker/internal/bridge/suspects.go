package bridge

// maxHangUps is how often a connection may end on one message before that steps aside.
const maxHangUps = 3

// suspects finds a message on which the far broker hangs up, which is the one way
// that MQTT 3.1.1 has to refuse it. After each hang-up, those that were on their way
// are sent in smaller batches, until one is alone.
type suspects struct {
	left    int // of the next messages
	batch   int
	alone   string // the topic of the last one on which a connection ended
	hangUps int    // on it, in a row
}

// nextBatch returns how many messages may be sent before all must be answered, or 0 for any number.
func (s *suspects) nextBatch() int {
	n := min(s.batch, s.left)
	s.left -= n
	return n
}

// answered says that a message has got through.
func (s *suspects) answered(d *departure) {
	if d.Topic == s.alone {
		s.hangUps = 0
	}
}

// hungUp takes the messages that were unanswered, and reports whether one is to blame.
func (s *suspects) hungUp(unanswered []*departure) (blamed bool) {
	const narrowing = 4
	s.left += len(unanswered)
	s.batch = max(1, len(unanswered)/narrowing)
	if len(unanswered) > 1 {
		s.hangUps = 0
		return false
	}
	d := unanswered[0]
	if d.Topic != s.alone {
		s.alone, s.hangUps = d.Topic, 0
	}
	s.hangUps++
	if s.hangUps < maxHangUps && !d.retry {
		return false
	}
	s.hangUps = 0
	s.left--
	return true
}
