package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// partialFile is an incomplete download. OUTPUT.part holds its bytes, and OUTPUT.part.json the
// version that they belong to. The two are consistent whenever the process is killed.
type partialFile struct {
	outputPath string
	file       *os.File
	size       int64
	version    fileVersion // zero if none was saved
}

// openPartialFile opens the partial file of outputPath, and creates it if there is none.
func openPartialFile(outputPath string) (*partialFile, error) {
	file, err := os.OpenFile(outputPath+".part", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	partial := &partialFile{outputPath: outputPath, file: file, size: size}
	// If the version is missing or malformed, the download restarts.
	data, _ := os.ReadFile(partial.getVersionPath())
	if err := json.Unmarshal(data, &partial.version); err != nil {
		partial.version = fileVersion{}
	}
	return partial, nil
}

func (p *partialFile) getVersionPath() string { return p.file.Name() + ".json" }

// canContinue reports whether p holds bytes of url under a validator.
func (p *partialFile) canContinue(url string) bool {
	return p.size > 0 && p.version.URLHash == hashURL(url) && p.version.getValidator() != ""
}

// restart empties p, and assigns it to version. The old bytes are gone from the disk before
// the new version is saved.
func (p *partialFile) restart(version fileVersion) error {
	if err := p.file.Truncate(0); err != nil {
		return err
	}
	p.size = 0
	p.version = version
	if err := p.file.Sync(); err != nil {
		return err
	}
	data, err := json.Marshal(version)
	if err != nil {
		return err
	}
	return os.WriteFile(p.getVersionPath(), data, 0o666)
}

// Write appends data.
func (p *partialFile) Write(data []byte) (int, error) {
	n, err := p.file.WriteAt(data, p.size)
	p.size += int64(n)
	return n, err
}

// commit verifies p, and renames it to the output path. ExpectedSHA256 may be nil.
func (p *partialFile) commit(expectedSHA256 []byte) error {
	if p.version.Size != unknownSize && p.size != p.version.Size {
		return fmt.Errorf("received %d bytes, expected %d", p.size, p.version.Size)
	}
	if expectedSHA256 != nil {
		hash := sha256.New()
		if _, err := io.Copy(hash, io.NewSectionReader(p.file, 0, p.size)); err != nil {
			return err
		}
		if actual := hash.Sum(nil); !bytes.Equal(actual, expectedSHA256) {
			p.version = fileVersion{} // so that close removes the bytes
			return fmt.Errorf("the SHA-256 is %x, expected %x", actual, expectedSHA256)
		}
	}
	if err := p.file.Sync(); err != nil {
		return err
	}
	// Windows cannot rename an open file.
	if err := p.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(p.file.Name(), p.outputPath); err != nil {
		return err
	}
	p.version = fileVersion{} // so that close removes the saved version
	return nil
}

// close closes p, and removes its files unless a later run could continue them.
func (p *partialFile) close() {
	_ = p.file.Close()
	if p.size == 0 || p.version.getValidator() == "" {
		_ = os.Remove(p.getVersionPath())
		_ = os.Remove(p.file.Name())
	}
}
