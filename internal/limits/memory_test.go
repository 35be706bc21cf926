package limits

import (
	"reflect"
	"testing"
)

func TestAllTheLimitsTogetherLeaveRoomForGarbage(t *testing.T) {
	for memory := MinMemory; memory < 64*GiB; memory += memory / 7 {
		for tls, connection := range map[bool]Bytes{false: connectionSize, true: tlsConnectionSize} {
			l := Within(memory, tls)
			live := l.MaxQueuedBytes*7/2 + 2*l.MaxRetainedBytes + l.MaxWaitBytes +
				Bytes(l.MaxConnections)*connection + Bytes(l.MaxSessions)*sessionSize + Bytes(l.MaxWaits)*waitSize +
				Bytes(l.MaxSubscriptions)*subscriptionSize + Bytes(l.MaxRetained)*retainedKeySize
			if programMemory+live*3/2 > memory {
				t.Errorf("in %s, the limits allow %s", memory, live)
			}
			if l.MaxPacketSize > l.MaxRetainedBytes || 2*l.MaxRetainedBytes > l.MaxQueuedBytesPerClient ||
				l.MaxQueuedBytesPerClient > l.MaxQueuedBytes || l.MaxConnections > l.MaxSessions ||
				l.MaxRequestSize > l.MaxPacketSize {
				t.Errorf("in %s, one limit defeats another: %+v", memory, l)
			}
			for field, value := range reflect.ValueOf(l).Fields() {
				usual := reflect.ValueOf(Default()).FieldByIndex(field.Index).Int()
				if field.Name != "Memory" && (value.Int() <= 0 || value.Int() > usual) {
					t.Errorf("in %s, %s is %d", memory, field.Name, value.Int())
				}
			}
		}
	}
}
