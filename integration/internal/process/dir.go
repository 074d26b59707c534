package process

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Dir is a temporary folder for a server that must not run as root. If the tests
// run as root, the folder and the commands made from it belong to another user.
type Dir string

// NewDir makes a folder that holds the given files. The caller removes it.
func NewDir(files map[string]string) (Dir, error) {
	dir, err := os.MkdirTemp("", "server")
	if err != nil {
		return "", err
	}
	err = changeOwner(dir)
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600), changeOwner(path))
	}
	return Dir(dir), err
}

// Command returns a command that runs in the folder, as the folder's owner.
func (d Dir) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = string(d)
	dropRoot(cmd)
	return cmd
}

// Remove deletes the folder and all that is in it.
func (d Dir) Remove() { _ = os.RemoveAll(string(d)) }
