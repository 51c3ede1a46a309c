//go:build !bare

// A program that serves net/http/pprof, and does known amounts of work when it is asked to.
// It prints its address, and runs until its standard input ends. Usage: program HOST:PORT
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func newBlock() []byte { return make([]byte, 1<<16) }

func allocate(count int) {
	for ; count > 0; count-- {
		kept = append(kept, newBlock())
	}
	// The heap profile is as of the last collection that has ended.
	runtime.GC()
	runtime.GC()
}

//go:noinline
func holdLock(lock *sync.Mutex) {
	time.Sleep(50 * time.Millisecond)
	lock.Unlock()
}

//go:noinline
func awaitLock(lock *sync.Mutex) { lock.Lock() }

func contend(count int) {
	for ; count > 0; count-- {
		var lock sync.Mutex
		lock.Lock()
		go holdLock(&lock)
		awaitLock(&lock)
	}
}

//go:noinline
func parked() { select {} }

func park(count int) {
	for ; count > 0; count-- {
		go parked()
	}
}

func spin(milliseconds int) {
	for end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond); time.Now().Before(end); {
		burn(hashers[0], 10000)
	}
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	for name, work := range map[string]func(int){"allocate": allocate, "contend": contend, "park": park, "spin": spin} {
		http.HandleFunc("/"+name, func(_ http.ResponseWriter, request *http.Request) {
			count, _ := strconv.Atoi(request.URL.RawQuery)
			work(count)
		})
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	go http.Serve(listener, nil)
	io.Copy(io.Discard, os.Stdin)
}
