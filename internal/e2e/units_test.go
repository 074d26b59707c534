package e2e_test

import "time"

const ms = time.Millisecond
