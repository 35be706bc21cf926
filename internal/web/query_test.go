package web_test

import "testing"

func TestNoQueryParameterReplacesItself(t *testing.T) {
	s := start(t, "")
	for query, hint := range map[string]string{
		"topic=a&topic=b":                             "one topic",
		"topic=a&retain=true&retain=false":            "retain",
		"topic=a&form=true&form=false":                "form",
		"message_class=a&source_des=x&source_des=y":   "source_des",
		"message_class=a&source_guid=x&source_guid=y": "source_guid",
		"message_class=a&id=x&id=y":                   "id",
	} {
		s.post("/v1/publish?"+query, "1").rejected(400, "bad_request", hint)
	}
	for _, path := range []string{"/v1/waits", "/v1/clients"} {
		s.get(path+"?limit=1&limit=2").rejected(400, "bad_request", "limit")
		s.get(path+"?cursor=a&cursor=b").rejected(400, "bad_request", "cursor")
	}
}
