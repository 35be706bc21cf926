package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// readRequest returns the JSON that --request gives or, after an @, names.
func readRequest(cmd *cobra.Command, argument string) (gjson.Result, error) {
	text, source := argument, "--request"
	if path, named := strings.CutPrefix(argument, "@"); named {
		content, err := readInput(cmd, source, path)
		if err != nil {
			return gjson.Result{}, err
		}
		content, _ = decodeText(content) // what is left of other bytes fails as JSON
		text, source = string(content), "--request "+argument
	}
	request, err := parseObject(text)
	if err != nil {
		return request, usageError("%s: %w\nGive one JSON object, as in --request '%s', or a file that holds one, as in --request @door.json",
			source, err, `{"message_class":"wkf.order"}`)
	}
	return request, nil
}

// merge adds what the flags say to the JSON of --request. A flag beats a field.
func merge(request gjson.Result, flags client.Request) ([]byte, error) {
	encoded, err := json.Marshal(flags)
	if err != nil {
		return nil, err
	}
	overrides := gjson.ParseBytes(encoded)
	var members []string
	for name, value := range overrides.ForEach {
		members = append(members, name.Raw+":"+value.Raw)
	}
	for name, value := range request.ForEach {
		if !overrides.Map()[name.Str].Exists() {
			members = append(members, name.Raw+":"+value.Raw)
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}
