package waiter_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// testdata/format1.db was written by "attesa serve" with format 1, and with
// deadlines some ninety years away. Every later version must open it, so never
// write it again: a new format adds one of its own, as internal/test/survival has.
func TestAFileOfFormat1StillOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/format1.db")
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(testbed.File(t, "attesa.db", string(file)))
	s := newStation(t, startOn(t, dir, "users:\n"+stationUser("gw", `"*"`, `"*"`)).Address, "gw")

	s.ask(`"id":"sourced","durable":true,"any_of":[{"name":"yes","message_class":["wkf","site"]}]`)
	s.expectText(t, `{"id":"sourced","status":"matched","condition":"yes","value":["42",`+
		`"\u00e9"],"message_class":["wkf.ok","site.bari"],"source_guid":"g","source_des":"Orders"}`)
	s.ask(`"id":"stored","durable":true,"message_class":"boiler.state","retained":true`)
	s.expectText(t, `{"id":"stored","status":"matched","value":["/wE="],"encoding":"base64",`+
		`"message_class":["boiler.state"],"topic":"boiler/state","retained":true}`)
	s.ask(`"id":"late","durable":true,"all_of":[{"message_class":"boiler.mode",` +
		`"retained":true},{"message_class":"never"}]`)
	s.expectText(t, `{"id":"late","status":"timeout","missing":["1"]}`)

	s.Publish("right", "2")
	s.expectText(t, `{"id":"half","status":"matched","matches":[{"condition":"l",`+
		`"value":["1"],"message_class":["left"],"topic":"left"},`+
		`{"condition":"1","value":["2"],"message_class":["right"],"topic":"right"}],"gap":true}`)
	s.Publish("order", `{"n":5}`)
	s.ExpectNothing()
	s.Publish("order", `{"n":6}`)
	const want = `{"id":"pending","status":"matched","value":["{\"n\":6}"],` +
		`"message_class":["order"],"topic":"order","gap":true}`
	if m := s.Next(); m.Payload != want || m.Properties.Text(mqtt.CorrelationData) != "token" {
		t.Errorf("got %+v", m)
	}

	s.Subscribe("boiler/#", 1)
	if m := s.Next(); m.Payload != "eco" || m.Properties[mqtt.MessageExpiry] == nil {
		t.Errorf("got %+v", m)
	}
	if m := s.Next(); m.Payload != "\xff\x01" || m.QoS != 1 ||
		m.Properties.Text(mqtt.ContentType) != "application/octet-stream" {
		t.Errorf("got %+v", m)
	}
}
