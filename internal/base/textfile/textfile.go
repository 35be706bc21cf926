// Package textfile reads the files that people write settings in.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxMiB = 16

// Read returns a file's text, as [Decode] does. It leaves the path out of its
// errors: what was typed for a path may be the secret itself.
func Read(path string) (text []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content, err := io.ReadAll(io.LimitReader(in, maxMiB<<20+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxMiB<<20:
		return nil, fmt.Errorf("the file is larger than %dMiB", maxMiB)
	}
	return Decode(content)
}

// Decode follows a byte-order mark, and leaves text without one as it is.
func Decode(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}
