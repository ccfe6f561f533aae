package chain

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const executable fs.FileMode = 0o755

// installer remembers the files that it last found equal, so that it need not read them again.
type installer struct {
	source, target fs.FileInfo
}

// install returns 1 if it had to write target.
func (i *installer) install(source, target string) (changes int, err error) {
	from, err := os.Stat(source)
	if err != nil {
		return 0, err
	}
	to, err := os.Stat(target)
	if err == nil && unchanged(from, i.source) && unchanged(to, i.target) {
		return 0, nil
	}
	if err != nil || to.Mode() != executable || !bytes.Equal(digest(source), digest(target)) {
		f, err := os.Open(source)
		if err != nil {
			return 0, err
		}
		defer f.Close()
		if err := writeAtomically(target, executable, f); err != nil {
			return 0, err
		}
		changes = 1
	}
	i.source = from
	i.target, err = os.Stat(target)
	return changes, err
}

func unchanged(now, then fs.FileInfo) bool {
	return then != nil && os.SameFile(now, then) &&
		now.Size() == then.Size() && now.Mode() == then.Mode() && now.ModTime().Equal(then.ModTime())
}

// digest is nil for a file that cannot be read.
func digest(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// writeAtomically never lets a runtime see half a file, not even after a power cut. The temporary
// name is fixed, so that the next attempt clears away what a crash has left.
func writeAtomically(path string, mode fs.FileMode, content io.Reader) error {
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}
