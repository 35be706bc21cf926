package disk

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// Unpack returns a new directory with the files of a .tar.gz.
func Unpack(t testing.TB, archive io.Reader) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := unpack(dir, archive); err != nil {
		t.Errorf("unpacking a backup: %v", err)
	}
	return dir
}

func unpack(dir string, archive io.Reader) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(header.Name)), content, 0o600); err != nil {
			return err
		}
	}
}
