package jobs_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/bench/internal/peer"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

// The first is the one that is held to the targets.
var clients = []job.Client{newPacedTransport, newDefaultTransport, peer.Retryablehttp, newAdaptiveAWSTransport}

// TestCompare_Table prints Markdown. A cell is the calls that succeed, the sends for each
// call, and the time as a multiple of the least possible, each a mean over the seeds.
func TestCompare_Table(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the comparison")
	}
	const seeds = 3
	fmt.Println("| Limit | `Pace(true)` | Default | go-retryablehttp | AWS adaptive mode |\n|---|---|---|---|---|")
	for _, row := range job.Table() {
		fmt.Printf("| %s |", row.Name)
		for i, client := range clients {
			var success, sends, duration float64
			for row.Seed = range uint64(seeds) {
				actual := row.Run(t, client)
				success, sends, duration = success+actual.Success(), sends+actual.SendsPerCall(), duration+actual.Time()
			}
			success, sends, duration = success/seeds, sends/seeds, duration/seeds
			fmt.Printf(" %.4g%%, %.3f, %.2f |", success, sends, duration)
			if i == 0 {
				assert.True(t, success == 100 && sends <= row.MaxSends && duration <= row.MaxTime, row.Name)
			}
		}
		fmt.Println()
	}
}

func TestClients_RejectedCall_IsSentAgain(t *testing.T) {
	small := job.Job{Calls: 20, Workers: 20, Server: job.Server{Requests: job.Bucket(10, 10)}}
	for i, client := range clients {
		assert.Greater(t, small.Run(t, client).Success(), 50.0, "client %d", i)
	}
}

// TestCompare_HarderFamilies prints Markdown. A cell is the percentage of calls lost, with the worst job's
// in brackets, the sends for each call, and the time as a multiple of the least possible.
func TestCompare_HarderFamilies(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the comparison")
	}
	const firstSeed, seedCount = 1000, 12
	fmt.Println("| Family | `Pace(true)` | Default | go-retryablehttp | AWS adaptive mode |\n|---|---|---|---|---|")
	for _, family := range append(job.ListHarderFamilies(), job.ChargedFleet) {
		fmt.Printf("| %s |", family.Name)
		for _, client := range clients {
			var summary job.Summary
			for seed := range uint64(seedCount) {
				summary.AddResult(family.DrawJob(firstSeed+seed).Run(t, client), seedCount)
			}
			assert.Less(t, summary.MeanLostPercent, 100.0)
			fmt.Printf(" %v |", summary)
		}
		fmt.Println()
	}
}
