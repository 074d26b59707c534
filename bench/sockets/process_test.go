package sockets_test

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/bench/internal/peer"
)

var isTrialRequested = flag.Bool("trial", false, "run the trials")

const (
	noRetries, defaults, retryablehttp = "no retries", "retryhttp", "go-retryablehttp"
	limited, failsafeLimited, wrapped  = "retryhttp, LimitConcurrency", "failsafe-go, limiter", "retryhttp, WrapHandler"

	configVariable = "RETRYHTTP_TRIAL_PROCESS"
)

func newTransport(library string, base http.RoundTripper) http.RoundTripper {
	switch library {
	case defaults, wrapped:
		return retryhttp.New(base)
	case limited:
		return retryhttp.New(base, retryhttp.LimitConcurrency(true))
	case retryablehttp:
		return peer.Retryablehttp(base)
	case failsafeLimited:
		return failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build(), adaptivelimiter.NewWithDefaults[*http.Response]())
	default:
		return base
	}
}

// A processConfig says what a child process does. It is a service unless Load is set.
type processConfig struct {
	Library, URL string
	Load         *load
}

// TestMain makes the test binary serve as the child processes too.
func TestMain(m *testing.M) {
	text := os.Getenv(configVariable)
	if text == "" {
		m.Run()
		return
	}
	var config processConfig
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		log.Fatal(err)
	}
	output := json.NewEncoder(os.Stdout)
	if config.Load == nil {
		log.Fatal(runService(config, output))
	}
	if err := output.Encode(runClient(config)); err != nil {
		log.Fatal(err)
	}
}

// startProcess returns the output of a child process, which ends with the test.
func startProcess(t *testing.T, config processConfig) *json.Decoder {
	text, err := json.Marshal(config)
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), configVariable+"="+string(text))
	command.Stderr = os.Stderr
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return json.NewDecoder(output)
}

func skipUnlessRequested(t *testing.T) {
	if !*isTrialRequested {
		t.Skip("pass -trial to run it")
	}
}
