package replay

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
)

// createSpillFile makes a file that the system deletes when it is closed, even by
// a crash. Windows cannot remove the name of a file that is open.
func createSpillFile(directory string) (*os.File, error) {
	const deleteOnClose = 0x04000000 // FILE_FLAG_DELETE_ON_CLOSE
	name := filepath.Join(cmp.Or(directory, os.TempDir()), "retryhttp-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}
