package sql_test

import (
	"fmt"
	"os"
	"syscall"
)

// engine is what differs between the kinds of server.
type engine struct {
	debianPackage       string
	secret              string // the content of $DIR/secret, which sets the password
	initArgs, serveArgs []string
	stopSignal          os.Signal
	driver              string
	dsn                 func(addr, password, schema string) string

	sessionID, kill, lockBriefly string // SQL

	deadlock, lockTimeout, duplicate, wrongPassword string // codes, as errors print them
}

var postgres = &server{engine: engine{
	debianPackage: "postgresql",
	secret:        password,
	initArgs: []string{
		"initdb", "--pgdata=$DIR/data", "--username=app", "--pwfile=$DIR/secret", "--auth=password",
		"--no-sync", "--no-locale", "--encoding=UTF8",
	},
	serveArgs: []string{
		"postgres", "-D", "$DIR/data", "--listen_addresses=127.0.0.1", "--port=$PORT", "--unix_socket_directories=",
		"--fsync=off", "--max_connections=200", "--deadlock_timeout=100ms", "--log_min_messages=fatal",
	},
	stopSignal: syscall.SIGINT, // a fast shutdown, which does not wait for clients
	driver:     "pgx",
	dsn: func(addr, password, schema string) string {
		return fmt.Sprintf("postgres://app:%s@%s/postgres?sslmode=disable&search_path=%s", password, addr, schema)
	},

	sessionID:   "SELECT pg_backend_pid()",
	kill:        "SELECT pg_terminate_backend(%d, 60000)",
	lockBriefly: "SET lock_timeout = '50ms'",

	deadlock: "40P01", lockTimeout: "55P03", duplicate: "23505", wrongPassword: "28P01",
}}

var mariadb = &server{engine: engine{
	debianPackage: "mariadb-server",
	secret: fmt.Sprintf("CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY '%s';\n"+
		"GRANT ALL ON *.* TO app@'127.0.0.1' WITH GRANT OPTION;\n", password),
	initArgs: []string{
		"mariadb-install-db", "--no-defaults", "--datadir=$DIR/data", "--tmpdir=$DIR", "--skip-test-db",
		"--skip-name-resolve", "--innodb-log-file-size=8M",
	},
	serveArgs: []string{
		"mariadbd", "--no-defaults", "--datadir=$DIR/data", "--tmpdir=$DIR", "--init-file=$DIR/secret",
		"--bind-address=127.0.0.1", "--port=$PORT", "--socket=$DIR/socket", "--skip-name-resolve",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
		"--max-user-connections=1000", // unless it is set here, a test cannot change it
	},
	stopSignal: syscall.SIGTERM,
	driver:     "mysql",
	dsn: func(addr, password, schema string) string {
		return fmt.Sprintf("app:%s@tcp(%s)/%s", password, addr, schema)
	},

	sessionID:   "SELECT CONNECTION_ID()",
	kill:        "KILL %d",
	lockBriefly: "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1",

	deadlock: "1213", lockTimeout: "1205", duplicate: "1062", wrongPassword: "1045",
}}
