package serving

import (
	"path/filepath"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
)

func TestTheDefaultDataDirTellsServicesApart(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	t.Setenv("STATE_DIRECTORY", "")
	dataDirOf := func(yaml string) string {
		cfg, err := config.Parse("a.yaml", []byte(yaml+"\nallow_anonymous: true"), config.Overrides{})
		if err == nil {
			_, err = withDefaultDataDir(cfg)
		}
		if err != nil || cfg.InMemory != (cfg.DataDir == "") {
			t.Fatalf("%s: %+v, %v", yaml, cfg, err)
		}
		return cfg.DataDir
	}
	for yaml, name := range map[string]string{
		"": "127.0.0.1_1883",
		"listeners: [{address: '0.0.0.0:18830'}, {address: '[::1]:8883'}, {address: ':0'}]": "[__1]_8883",
		"upstream: {url: ['tcp://n2:1883', 'tcp://n1:1883']}":                               "upstream_n1_1883_attesa",
		"upstream: {url: 'tcp://me:secret@hub:1'}\nwaiter: {prefix: 'a_b'}":                 "upstream_hub_1_a%5Fb",

		"listeners: []\nhttp: {address: '127.0.0.1:8080'}":                  "127.0.0.1_8080",
		"listeners: []\nbridges: [{name: up, url: 'tcp://hub:1', send: a}]": "bridge_up",
	} {
		if got, want := dataDirOf(yaml), filepath.Join(home, "attesa", name); got != want {
			t.Errorf("%s: got %s, want %s", yaml, got, want)
		}
	}
	t.Setenv("STATE_DIRECTORY", "first"+string(filepath.ListSeparator)+"second")
	for yaml, want := range map[string]string{
		"":                             "first",
		"data_dir: mine":               "mine",
		"data_dir: ./none":             "none",
		"data_dir: none":               "",
		"listeners: [{address: ':0'}]": "",
	} {
		if got := dataDirOf(yaml); got != want {
			t.Errorf("%s: got %q, want %q", yaml, got, want)
		}
	}
}
