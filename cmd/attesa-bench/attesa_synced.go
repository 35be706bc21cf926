package main

import (
	"bytes"
	"fmt"
	"strconv"
)

// Attesa syncs holds and jobs whatever data_sync says.
var attesaSynced = syncedClients{
	prepare:   prepareAttesa,
	contender: func(t *trial) (contender, error) { return connectHolder(t) },
	queue:     createAttesaQueue,
	worker:    func(t *trial) (worker, error) { return connectHolder(t) },
}

// A holder asks Attesa for locks or jobs, at QoS 1.
type holder struct {
	*attesaClient
	fence int64 // of the hold in hand, or 0
}

func connectHolder(t *trial) (*holder, error) {
	connections, err := t.connect(1)
	if err != nil {
		return nil, err
	}
	h := &holder{attesaClient: connections[0].client.(*attesaClient)}
	h.subscribeTo([]byte(h.replyTo))
	return h, nil
}

// ask sends a request with these fields, and returns its reply, which must have this status.
func (h *holder) ask(op, fields, status string) ([]byte, error) {
	h.request = fmt.Appendf(h.request[:0], `{%s,"reply_to":"%s"}`, fields, h.replyTo)
	h.send([]byte("attesa/"+op), h.request, 1)
	for {
		p, err := h.read()
		switch {
		case err != nil:
			return nil, err
		case p.kind != mqttPublish:
		case !bytes.Contains(p.body, []byte(`"status":"`+status+`"`)):
			return nil, fmt.Errorf("%s was answered with %#q", h.request, p.body)
		default:
			return p.body, nil
		}
	}
}

func (h *holder) hold(fields string) ([]byte, error) {
	reply, err := h.ask("wait", fields+`,"lease":"1m"`, "matched")
	if err == nil {
		h.fence, err = strconv.ParseInt(string(between(reply, `"fence":`, ",")), 10, 64)
	}
	return reply, err
}

func (h *holder) lock() (int64, error) {
	_, err := h.hold(`"lock":"bench.lock"`)
	return h.fence, err
}

func (h *holder) unlock() error {
	_, err := h.ask("release", fmt.Sprintf(`"fence":%d`, h.fence), "done")
	h.fence = 0
	return err
}

func (h *holder) take() ([]byte, error) {
	fields := `"queue":"bench"`
	if h.fence != 0 {
		fields += fmt.Sprintf(`,"release":%d`, h.fence)
	}
	reply, err := h.hold(fields)
	return between(reply, `"value":["`, `"]`), err
}

func (h *holder) finish() error {
	if h.fence == 0 {
		return nil
	}
	return h.unlock()
}

func createAttesaQueue(t *trial) (producer, error) {
	h, err := connectHolder(t)
	if err != nil {
		return nil, err
	}
	_, err = h.ask("wait", `"queue":"bench","message_class":"bench.job","timeout":"1ms"`, "timeout")
	if err != nil {
		return nil, err
	}
	h, err = connectHolder(t) // on which every PUBACK is a job's
	return h.produce, err
}

func (h *holder) produce(jobs []value) error {
	for sent, acknowledged := 0, 0; acknowledged < len(jobs); {
		for ; sent < min(len(jobs), acknowledged+jobsInFlight); sent++ {
			h.send([]byte("bench/job"), jobs[sent][:], 1)
		}
		p, err := h.read()
		if err != nil {
			return err
		}
		if p.kind == mqttPuback {
			acknowledged++
		}
	}
	return nil
}
