package disk

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// PageSize is the most that [Damage] spoils.
const PageSize = 4 << 10

// Damage flips a bit, or zeroes or garbles a page, of a file in dir, and says which.
// Every byte is as likely to be hit, but one time in four every file is.
func Damage(t testing.TB, dir string, chance *rand.Rand) (what string) {
	t.Helper()
	for {
		file, size := pickFile(t, dir, chance)
		if file == nil {
			continue // a running store has just removed it
		}
		at := chance.Int64N(size)
		page := at / PageSize * PageSize
		bytes := make([]byte, min(PageSize, size-page))
		var err error
		switch chance.IntN(4) {
		case 0:
			what, at = "zeros", page
		case 1:
			what, at = "rubbish", page
			for i := range bytes {
				bytes[i] = byte(chance.Uint32())
			}
		default:
			what, bytes = "a flipped bit", bytes[:1]
			_, err = file.ReadAt(bytes, at)
			bytes[0] ^= 1 << chance.IntN(8)
		}
		if err == nil {
			_, err = file.WriteAt(bytes, at)
		}
		if closing := file.Close(); err != nil || closing != nil {
			t.Fatal(err, closing)
		}
		return fmt.Sprintf("%s at byte %d of %d in %s", what, at, size, filepath.Base(file.Name()))
	}
}

func pickFile(t testing.TB, dir string, chance *rand.Rand) (file *os.File, size int64) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var name string
	var total int64
	evenly := chance.IntN(4) == 0
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.IsDir() || info.Size() == 0 {
			continue
		}
		weight := info.Size()
		if evenly {
			weight = 1
		}
		total += weight
		if chance.Int64N(total) < weight {
			name, size = entry.Name(), info.Size()
		}
	}
	if total == 0 {
		t.Fatalf("%s has nothing to damage", dir)
	}
	file, err = os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return file, size
}
