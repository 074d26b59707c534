package process

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody runs the servers that refuse to run as root.
const nobody = 65534

// endWithParent stops the server if the tests crash or time out.
func endWithParent(cmd *exec.Cmd) { attributes(cmd).Pdeathsig = syscall.SIGQUIT }

func dropRoot(cmd *exec.Cmd) {
	if os.Geteuid() == 0 {
		attributes(cmd).Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	return cmd.SysProcAttr
}

// changeOwner gives path to the user that dropRoot chooses.
func changeOwner(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
