package mosquittodb

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"testing"
)

func TestAnyByteMayBeWrongOrMissing(t *testing.T) {
	file, err := os.ReadFile("testdata/2.0.20.db")
	if err != nil {
		t.Fatal(err)
	}
	whole, err := readDatabase(file)
	if err != nil {
		t.Fatal(err)
	}
	for i := range file {
		if db, err := readDatabase(file[:i]); err == nil && len(db.retained) >= len(whole.retained) {
			t.Errorf("the first %d bytes pass for the whole", i)
		}
		changed := bytes.Clone(file)
		changed[i] ^= 0xff
		if db, err := readDatabase(changed); (db == nil) == (err == nil) {
			t.Errorf("with byte %d changed there must be a database or an error: %v", i, err)
		}
	}
}

// These records follow Mosquitto's source, and were not taken from real files.
func TestASessionIsReadAsEachVersionAndMachineWritesIt(t *testing.T) {
	const expires = 2_000_000_000
	little, big := binary.LittleEndian.AppendUint64(nil, expires), binary.BigEndian.AppendUint64(nil, expires)
	const common, portAndName = "\x00\x00\x00\x3c\x00\x09\x00\x04", "\x07\x5b\x00\x03"
	for name, c := range map[string]struct {
		version    byte
		time       []byte
		rest, user string
	}{
		"version 5":  {5, little, "plug", ""},
		"amd64":      {6, little, portAndName + "\x00\x00\x00\x00plugann", "ann"},
		"i386":       {6, little, portAndName + "plugann", "ann"},
		"big-endian": {6, big, portAndName + "\x00\x00\x00\x00plugann", "ann"},
	} {
		body := slices.Concat(c.time, []byte(common+c.rest))
		heads := []byte{0, 0, 0, 0, 0, 0, 0, c.version, 0, 0, 0, chunkClient, 0, 0, 0, byte(len(body))}
		db, err := readDatabase(slices.Concat([]byte(magic), heads, body))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := db.clients[0]; got.id != "plug" || got.user != c.user || got.expires.Unix() != expires {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
