// For each line of its input, works for that many milliseconds of CPU, in three functions that take turns.
package main

import (
	"fmt"
	"syscall"
)

//go:noinline
func price(value int) int {
	for round := 0; round < 2000000; round++ {
		value = value*31 + value>>7
	}
	return value
}

//go:noinline
func tax(value int) int {
	for round := 0; round < 2000000; round++ {
		value = (value ^ value>>3) + round
	}
	return value
}

// Allocates, so that the runtime switches stacks and collects garbage.
//
//go:noinline
func receipt(value int) int {
	lines := map[int][]byte{}
	for round := 0; round < 5000; round++ {
		lines[round] = make([]byte, 200)
	}
	return value + len(lines)
}

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func serve(work func(int) int, milliseconds int64) (value int) {
	for end := cpuMilliseconds() + milliseconds; cpuMilliseconds() < end; {
		value = work(value)
	}
	return value
}

func main() {
	for time := int64(0); ; {
		if _, err := fmt.Scan(&time); err != nil {
			return
		}
		fmt.Println(serve(price, time*5/10) + serve(tax, time*3/10) + serve(receipt, time*2/10))
	}
}
