//go:build !linux

package process

import (
	"errors"
	"os"
	"os/exec"
)

func endWithParent(*exec.Cmd) {}

func dropRoot(*exec.Cmd) {}

func changeOwner(string) error {
	if os.Geteuid() == 0 {
		return errors.New("the servers refuse to run as root: run the tests as another user")
	}
	return nil
}
