// Reports two bugs with Sentry's own SDK, each wrapped and unwrapped. Its arguments are the DSN, and "errors" or "panics".
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/getsentry/sentry-go"
)

// The second build has more lines here.

func price(item int) error {
	return fmt.Errorf("item %d has no price", item)
}

func reserve(int) error {
	return errors.New("the shelf is empty")
}

func priceAt(item int) error {
	return []error{}[item]
}

func reserveAt(item int) error {
	return make([]error, item)[item]
}

func report(bug func(int) error, wrapped bool) {
	var err error
	defer func() {
		if recovered := recover(); recovered != nil {
			err = recovered.(error)
		}
		if wrapped {
			err = fmt.Errorf("checkout failed: %w", err)
		}
		sentry.CaptureException(err)
	}()
	err = bug(os.Getpid())
}

func main() {
	if err := sentry.Init(sentry.ClientOptions{Dsn: os.Args[1]}); err != nil {
		panic(err)
	}
	bugs := map[string][]func(int) error{"errors": {price, reserve}, "panics": {priceAt, reserveAt}}
	for _, bug := range bugs[os.Args[2]] {
		report(bug, false)
		report(bug, true)
	}
	sentry.Flush(time.Minute)
}
