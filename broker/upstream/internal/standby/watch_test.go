package standby

import (
	"fmt"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

func TestANewWaiterOutwaitsAPauseOfOneWhoseRecordsItLacks(t *testing.T) {
	for store, want := range map[string]time.Duration{"other": longestPause, "own": answerTimeout, "": answerTimeout} {
		w := (&Rivals{Name: "new", Store: "own"}).Watch()
		status := fmt.Appendf(nil, `{"status":"online","instance":"silent","store":%q}`, store)
		w.Hear(mqttconn.Message{Payload: status, Retain: true})
		if got := w.patience(); got != want {
			t.Errorf("a silent waiter with the store %q gets %v, want %v", store, got, want)
		}
	}
}
