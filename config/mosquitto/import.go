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
)

// Import reads a mosquitto.conf and the files that it names. The notes name each
// line that the YAML does not carry over in full. The error lists every fault,
// one a line. Neither quotes a password or a hash.
func Import(path string) (yaml string, notes []Note, err error) {
	r := &report{}
	c := readConf(r, path)
	if len(r.faults) > 0 {
		return "", nil, r.err() // judging a part of the files would report faults that are none
	}
	s := &site{listeners: c.carryListeners(), bridges: c.carryBridges(), stores: c.carryPersistence()}
	s.users = c.carryUsers(s.listeners)
	s.limits = c.carryLimits(s.listeners)
	if len(r.faults) > 0 {
		return "", nil, r.err()
	}
	return s.yaml(), sorted(r.notes), nil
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
