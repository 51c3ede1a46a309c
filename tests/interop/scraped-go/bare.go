//go:build bare

package main

// A build with a profile compiles every package again, so this one imports none.
func main() { println(burn(hashers[0], 1)) }
