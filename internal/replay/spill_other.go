//go:build !windows

package replay

import "os"

// createSpillFile makes a file that only this user can read. Its name is removed
// at once, so that the system frees it when it is closed, even by a crash.
func createSpillFile(directory string) (*os.File, error) {
	file, err := os.CreateTemp(directory, "retryhttp-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
