// A program with one hot function for each kind of Go profile, which pyroscope-go sends to the address given.
// It runs until its standard input ends. Usage: program URL SERVICE
package main

import (
	"context"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

const parkedGoroutines = 25

var (
	ledger sync.Mutex
	kept   [][]byte
	sum    uint64
)

//go:noinline
func burnProcessor() {
	for i := uint64(0); i < 5_000_000; i++ {
		sum = sum*31 + i
	}
}

//go:noinline
func fillHeap() {
	for i := 0; i < 16; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

//go:noinline
func holdLedger() {
	for {
		ledger.Lock()
		time.Sleep(5 * time.Millisecond)
		ledger.Unlock()
	}
}

//go:noinline
func awaitTicks() {
	for range time.Tick(20 * time.Millisecond) {
	}
}

//go:noinline
func stayParked() {
	select {}
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	for i := 0; i < parkedGoroutines; i++ {
		go stayParked()
	}
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: os.Args[2],
		ServerAddress:   os.Args[1],
		Tags:            map[string]string{"region": "north"},
		UploadRate:      time.Second,
		Logger:          pyroscope.StandardLogger,
		ProfileTypes: []pyroscope.ProfileType{
			pyroscope.ProfileCPU, pyroscope.ProfileGoroutines,
			pyroscope.ProfileAllocObjects, pyroscope.ProfileAllocSpace,
			pyroscope.ProfileInuseObjects, pyroscope.ProfileInuseSpace,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration,
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fillHeap()
	go holdLedger()
	go holdLedger()
	go awaitTicks()
	go pyroscope.TagWrapper(context.Background(), pyroscope.Labels("route", "/cart"), func(context.Context) {
		for {
			burnProcessor()
			time.Sleep(5 * time.Millisecond)
		}
	})
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = profiler.Stop()
}
