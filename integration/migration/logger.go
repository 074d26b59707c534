package migration

import (
	"log"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
)

func loggerBefore(client *retryablehttp.Client, logger *log.Logger) {
	client.Logger = logger
}

func loggerAfter(logger *log.Logger) retryhttp.Option {
	return retryhttp.Observe(func(e retryhttp.Event) {
		switch e.Kind {
		case retryhttp.EventRetry:
			logger.Printf("[DEBUG] %s: retrying in %s", e.Host, e.Delay)
		case retryhttp.EventStop:
			logger.Printf("[ERR] %s: stopped after %d attempt(s): %s", e.Host, e.Number, e.Reason)
		}
	})
}
