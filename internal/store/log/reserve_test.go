package log

import (
	"bytes"
	"compress/flate"
	"os"
	"path/filepath"
	"testing"
)

func TestAReserveThatIsWrittenGrowsAndCannotBeCompressed(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), reserveName))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, size := range []int64{reserveStep, 2 * reserveStep, reserveStep} {
		if err := fill(file, size); err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(file.Name())
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = packer.Write(content) // a buffer takes all
	if err := packer.Close(); err != nil || len(content) != 2*reserveStep || packed.Len() < len(content) {
		t.Errorf("it has %d bytes, and %d when compressed (%v)", len(content), packed.Len(), err)
	}
}
