// A program that knows nothing of Stackwell. It does what its first argument names.
package main

import (
	"errors"
	"fmt"
	"os"
	_ "os/user" // links it with the C library, as the package net does for most servers
	"runtime/pprof"
	"sync"
)

var nowhere *int

// It needs no stack frame, so frame pointers alone would skip its caller.
//
//go:noinline
func mix(value uint64, rounds int) uint64 {
	for ; rounds > 0; rounds-- {
		value = value*6364136223846793005 + value>>7
	}
	return value
}

//go:noinline
func gather(count int) int {
	seen := map[int][]byte{}
	for key := 0; key < count; key++ {
		seen[key%5000] = make([]byte, 200)
	}
	return len(seen)
}

//go:noinline
func serve(number int) uint64 {
	return mix(uint64(number), 200_000_000) + uint64(gather(500_000))
}

func work() {
	var group sync.WaitGroup
	results := make([]uint64, 4)
	for number := range results {
		group.Add(1)
		go func(number int) {
			defer group.Done()
			results[number] = serve(number)
		}(number)
	}
	group.Wait()
	fmt.Println(results)
}

//go:noinline
func fail(how string) {
	switch how {
	case "error":
		panic(errors.New("the till is empty"))
	case "nil":
		*nowhere = 1
	case "fatal":
		new(sync.Mutex).Unlock()
	}
}

func survive(how string) {
	defer func() { _ = recover() }()
	fail(how)
}

func main() {
	switch os.Args[1] {
	case "work":
		work()
	case "pprof":
		file, err := os.Create(os.Args[2])
		if err != nil || pprof.StartCPUProfile(file) != nil {
			os.Exit(1)
		}
		work()
		pprof.StopCPUProfile()
	case "recover":
		for round := 0; round < 1000; round++ {
			survive("nil")
			survive("error")
		}
		println("panic: only words")
		os.Exit(2)
	default:
		fail(os.Args[1])
	}
}
