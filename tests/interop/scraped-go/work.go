package main

type hasher interface{ hash(value uint64) uint64 }

type usual struct{}
type rare struct{}

func (usual) hash(value uint64) uint64 {
	for round := 0; round < 40; round++ {
		value = value*6364136223846793005 + value>>29
	}
	return value
}

func (rare) hash(value uint64) uint64 { return value + 1 }

// Too long for the compiler to inline, unless a profile shows that a call of it is hot.
func scramble(value uint64) uint64 {
	for round := uint64(0); round < 8; round++ {
		value = (value^value>>30)*0xbf58476d1ce4e5b9 + (value^value<<7)*round
		value = (value^value>>27)*0x94d049bb133111eb + (value^value<<9)*round
		value = (value^value>>31)*0xff51afd7ed558ccd + (value^value<<11)*round
		value = (value^value>>33)*0xc4ceb9fe1a85ec53 + (value^value<<13)*round
		value = (value^value>>23)*0x2545f4914f6cdd1d + (value^value<<15)*round
		value = (value^value>>21)*0x9e3779b97f4a7c15 + (value^value<<17)*round
	}
	return value
}

var hashers = []hasher{usual{}, rare{}}

//go:noinline
func burn(with hasher, rounds int) (value uint64) {
	if rounds < 0 {
		value = scramble(value) // cold call
	}
	for ; rounds > 0; rounds-- {
		value = scramble(value + 1) // hot call
		value = with.hash(value)    // hot method
	}
	return value
}
