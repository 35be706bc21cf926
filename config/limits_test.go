package config_test

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

func TestTheManualListsEveryLimitWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| `(\\w+)` \\|").FindAllStringSubmatch(string(page), -1)
	yaml := "limits:\n"
	for _, row := range rows {
		yaml += "  " + row[1] + ": " + row[2] + "\n"
	}
	cfg, err := config.Parse("limits.md", []byte(yaml), config.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	// memory has no default, and a section of its own.
	if all := reflect.TypeFor[limits.Limits]().NumField() - 1; cfg.Limits != limits.Default() || len(rows) != all {
		t.Errorf("the page has %d of %d limits, as %+v", len(rows), all, cfg.Limits)
	}
}
