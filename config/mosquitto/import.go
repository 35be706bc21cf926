// Package mosquitto turns a Mosquitto 2 configuration into Attesa's.
//
// The result never lets a client do what the source did not. A line that would
// need that is a fault, and a line whose loss only takes something away is a note.
package mosquitto

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/config"
)

// A Result is what an import makes of the files. Its notes name each line that the
// YAML does not carry over in full, and quote no password or hash.
type Result struct {
	YAML        string
	Notes       []Note
	Persistence *Persistence // nil unless there is saved state to carry over
}

// Import reads a mosquitto.conf and the files that it names. dataDir, if it is not
// empty, is where Mosquitto's saved state is to go. The error lists every fault, one a line.
func Import(path, dataDir string) (*Result, error) {
	r := &report{}
	c := readConf(r, path)
	if len(r.faults) > 0 {
		return nil, r.err() // judging a part of the files would report faults that are none
	}
	s := &site{listeners: c.carryListeners(), bridges: c.carryBridges(), dataDir: dataDir}
	if dataDir != "" {
		keepFarSessions(s.bridges)
	}
	s.users = c.carryUsers(s.listeners)
	s.limits = c.carryLimits(s.listeners)
	persistence := c.carryPersistence(s)
	if len(r.faults) > 0 {
		return nil, r.err()
	}
	yaml := s.yaml()
	c.check(yaml)
	return &Result{YAML: yaml, Notes: sorted(r.notes), Persistence: persistence}, nil
}

// check says before the switch what would go wrong after it, such as a key that is
// encrypted. It is no fault, since the files may be on another machine.
func (c *conf) check(yaml string) {
	loaded, err := config.Parse("YAML", []byte(yaml), config.Overrides{})
	if err != nil {
		for fault := range strings.Lines(err.Error()) {
			c.whole.note("Attesa will not start until this is mended: %s", strings.TrimSpace(fault))
		}
		return
	}
	for _, certificate := range loaded.Certificates {
		if warning := certificate.Describe().Warning(time.Now()); warning != "" {
			c.whole.note("%s: %s", certificate.Key, warning)
		}
	}
}

// A Note is about one line of a file, or about all of it if Line is 0.
type Note struct {
	File string
	Line int
	Text string
}

func (n Note) String() string {
	if n.Line == 0 {
		return n.File + ": " + n.Text
	}
	return fmt.Sprintf("%s:%d: %s", n.File, n.Line, n.Text)
}

type report struct{ notes, faults []Note }

func (r *report) err() error {
	var errs []error
	for _, fault := range sorted(r.faults) {
		errs = append(errs, errors.New(fault.String()))
	}
	return errors.Join(errs...)
}

// sorted also drops repeats, since several listeners may share a line.
func sorted(notes []Note) []Note {
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(notes)
}
