package waiter_test

import (
	"encoding/base64"
	"testing"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

type devicePublish struct{ topic, payload string }

// Each case has invented values in the shape that its kind of device sends.
// Only the last publish may end the wait.
var deviceCases = []struct {
	name, request, condition string
	publishes                []devicePublish
}{
	{"a Zigbee2MQTT name with spaces, accents and a dot",
		`"message_class":"zigbee2mqtt/Città/Serra n. 4","where":{"water_leak":true}`, "", []devicePublish{
			{"zigbee2mqtt/Città/Serra n. 4", `{"water_leak":false}`},
			{"zigbee2mqtt/Città/Serra n. 4/set", `{"water_leak":true}`},
			{"zigbee2mqtt/Città/Serra n. 4", `{"tamper":false,"water_leak":true}`},
		}},
	{"a Zigbee2MQTT bridge's answer to one transaction", `"any_of":[
		{"name":"renamed","message_class":"zigbee2mqtt.bridge.response","where":{"transaction":"k9","status":"ok"}},
		{"name":"refused","message_class":"zigbee2mqtt.bridge.response",
		"where":{"transaction":"k9","status":"error"}}]`, "refused", []devicePublish{
		{"zigbee2mqtt/bridge/response/device/rename", `{"status":"ok","transaction":"k90"}`},
		{
			"zigbee2mqtt/bridge/response/device/rename",
			`{"data":{},"error":"name in use","status":"error","transaction":"k9"}`,
		},
	}},
	{"a Zigbee2MQTT list, kept whole", `"message_class":"zigbee2mqtt/bridge/groups",` +
		`"raw":true,"where":{"1.members":{"contains":12}}`, "", []devicePublish{
		{"zigbee2mqtt/bridge/groups", `[{"members":[12]},{"members":[120]}]`},
		{"zigbee2mqtt/bridge/groups", `[{"members":[]}, {"members":[3, 12]}]`},
	}},
	{"a Tasmota relay's bare word", `"message_class":"stat/heater/POWER2","where":{".":"OFF"}`, "", []devicePublish{
		{"stat/heater/POWER", "OFF"}, {"stat/heater/POWER2", "off"}, {"stat/heater/POWER2", "OFF"},
	}},
	{"a Tasmota sensor's range", `"message_class":"tele.*.SENSOR",` +
		`"where":{"DS18B20-1.Temperature":{"gt":-18,"le":-10.5}}`, "", []devicePublish{
		{"tele/freezer/SENSOR", `{"DS18B20-1":{"Temperature":-18.0}}`},
		{"tele/freezer/SENSOR", `{"DS18B20-1":{"Temperature":null}}`},
		{"tele/freezer/SENSOR", `{"DS18B20-1":{"Temperature":-10.50},"TempUnit":"C"}`},
	}},
	{"a Shelly's bare number",
		`"message_class":"shellies/plug-19/relay/0/power","where":{".":{"lt":2}}`, "", []devicePublish{
			{"shellies/plug-19/relay/0/power", "10.00"}, {"shellies/plug-19/relay/0/power",
				""}, {"shellies/plug-19/relay/0/power", "1.85"},
		}},
	{"a Shelly's call that returns null",
		`"message_class":"hall/rpc","where":{"id":9007199254740993,"result":{"exists":true}}`, "", []devicePublish{
			{"hall/rpc", `{"id":9007199254740992,"result":null}`},
			{"hall/rpc", `{"id":9007199254740993,"error":{"code":-103}}`},
			{"hall/rpc", `{"id":9007199254740993,"result":null}`},
		}},
	{"a Shelly's key with a colon",
		`"message_class":"blind/events/rpc","where":{"params.cover:0.state":"stopped"}`, "", []devicePublish{
			{"blind/events/rpc", `{"params":{"cover:1":{"state":"stopped"}}}`},
			{"blind/events/rpc", `{"method":"NotifyStatus","params":{"cover:0":{"state":"stopped"}}}`},
		}},
	{"an ESPHome node that comes online",
		`"message_class":"cistern/status","where":{".":"online"},"retained":true`, "", []devicePublish{
			{"cistern/status", "offline"}, {"cistern/status", "online"},
		}},
	{"a Home Assistant entity's removal",
		`"message_class":"homeassistant/+/cistern/+/config","where":{".":""}`, "", []devicePublish{
			{"homeassistant/sensor/cistern/level/config", `{"name":"Level"}`},
			{"homeassistant/sensor/cistern/level/config", ""},
		}},
	{"a Homie attribute under a dollar",
		`"message_class":"homie.5.*.$state","where":{".":{"in":["lost","disconnected"]}}`, "", []devicePublish{
			{"homie/5/mixer/$state", "sleeping"}, {"homie/5/mixer/$state", "lost"},
		}},
	{"a Sparkplug B protocol buffer", `"message_class":"spBv1\\.0.Cellar.NDEATH"`, "", []devicePublish{
		{"spBv1/0/Cellar/NDEATH/tank-3", "x"}, {"spBv1.0/Cellar/NDEATH/tank-3",
			"\x12\x0b\x0a\x05bdSeq\x20\x04\x58\x81\x01"},
	}},
	{"a Frigate event in one zone", `"message_class":"frigate.events","where":{"type":"end",` +
		`"after.current_zones":{"contains":"yard"}}`, "", []devicePublish{
		{"frigate/events", `{"type":"end","before":{"current_zones":["yard"]},"after":{"current_zones":["backyard"]}}`},
		{"frigate/events", `{"type":"end","after":{"current_zones":["lane","yard"]}}`},
	}},
	{"a Frigate picture", `"message_class":"frigate/+/dog/snapshot"`, "", []devicePublish{
		{"frigate/lane/dog", "1"}, {"frigate/lane/dog/snapshot", "\xff\xd8\xff\xdb\x00\x43\xff\xd9"},
	}},
	{"a ChirpStack uplink's first gateway",
		`"message_class":"application/+/device/+/event/up","where":{"rxInfo.0.rssi":{"lt":-110}}`, "", []devicePublish{
			{"application/9/device/70b3d5/event/up", `{"rxInfo":[{"rssi":-97},{"rssi":-120}]}`},
			{"application/9/device/70b3d5/event/up", `{"fCnt":8,"rxInfo":[{"rssi":-113}]}`},
		}},
	{"a thin-edge.io topic with empty levels",
		`"message_class":"te/device/saw///cmd/restart/+","where":{"status":{"ne":"executing"}}`, "", []devicePublish{
			{"te/device/saw/cmd/restart/r2", `{"status":"failed"}`},
			{"te/device/saw///cmd/restart/r2", `{}`},
			{"te/device/saw///cmd/restart/r2", `{"status":"failed","reason":"busy"}`},
		}},
	{"a version under a key with a dot", `"message_class":"ota","where":{"fw\\.version":"2.10"}`, "", []devicePublish{
		{"ota", `{"fw.version":"2.1"}`}, {"ota", `{"fw":{"version":"2.10"}}`}, {"ota", `{"fw.version":"2.10"}`},
	}},
}

func TestWhatDevicesReallySend(t *testing.T) {
	b := testbed.Start(t, "")
	for _, c := range deviceCases {
		t.Run(c.name, func(t *testing.T) {
			for _, version := range mqtt.Versions {
				s := stationWith(t, b.Address, mqtt.Options{Version: version, ClientID: "gw"})
				s.ask(c.request)
				var last devicePublish
				for _, last = range c.publishes {
					s.ExpectNothing()
					s.Publish(last.topic, last.payload)
				}
				value, encoding := []string{last.payload}, ""
				if last.payload == "" {
					value = []string{}
				} else if !utf8.ValidString(last.payload) {
					value[0], encoding = base64.StdEncoding.EncodeToString([]byte(last.payload)), "base64"
				}
				if r := s.Expect("matched", value...); r.Topic != last.topic ||
					r.Condition != c.condition || r.Encoding != encoding {
					t.Errorf("got %+v", r)
				}
				s.Disconnect()
			}
		})
	}
}
