// Package sql_test runs retrysql against real PostgreSQL, PgBouncer and MariaDB
// servers, which it starts on loopback in temporary folders.
package sql_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

var password = rand.Text()

func TestMain(m *testing.M) {
	// The drivers read these, and could be led to another server.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name)
		}
	}
	_ = mysql.SetLogger(&mysql.NopLogger{})
	defer postgres.remove()
	defer mariadb.remove()
	m.Run()
}

// server is a database server that starts when a test first needs it.
type server struct {
	engine
	once    sync.Once
	err     error
	program string
	dir     process.Dir
	addr    string
	admin   *sql.DB
	running *process.Process
}

func (s *server) require(t *testing.T) {
	t.Helper()
	installer, program := process.Find(t, s.initArgs[0], s.debianPackage), process.Find(t, s.serveArgs[0], s.debianPackage)
	s.once.Do(func() {
		s.program, s.addr = program, process.FreeAddr(t)
		s.err = s.create(installer)
	})
	require.NoError(t, s.err)
}

func (s *server) create(installer string) (err error) {
	if s.dir, err = process.NewDir(map[string]string{"secret": s.secret}); err != nil {
		return err
	}
	cmd := s.command(installer, s.initArgs[1:])
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	if s.admin, err = sql.Open(s.driver, s.dsn(s.addr, password, "")); err != nil {
		return err
	}
	return s.start()
}

// command fills in $DIR and $PORT in args.
func (s *server) command(program string, args []string) *exec.Cmd {
	_, port, _ := net.SplitHostPort(s.addr)
	cmd := s.dir.Command(program)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.NewReplacer("$DIR", string(s.dir), "$PORT", port).Replace(arg))
	}
	return cmd
}

func (s *server) start() (err error) {
	s.running, err = process.Start(s.command(s.program, s.serveArgs[1:]), func() bool { return s.admin.Ping() == nil })
	return err
}

func (s *server) stop() {
	if s.running == nil {
		return
	}
	s.admin.SetMaxIdleConns(0) // drops the connections that are about to die
	s.admin.SetMaxIdleConns(2)
	_ = s.running.Stop(s.stopSignal)
}

func (s *server) remove() {
	s.stop()
	s.dir.Remove()
}
