// The encoding of the facts, which ../facts/read.rs reads: numbers as varints, and texts and lists
// after their lengths.

package main

import "encoding/binary"

type wire []byte

func (w *wire) bits(n uint64)  { *w = binary.AppendUvarint(*w, n) }
func (w *wire) number(n int)   { w.bits(uint64(n)) }
func (w *wire) signed(n int64) { *w = binary.AppendVarint(*w, n) }

func (w *wire) text(s string) {
	w.number(len(s))
	*w = append(*w, s...)
}

// flags writes one number, with the first flag as its lowest bit.
func (w *wire) flags(flags ...bool) {
	all := 0
	for i, flag := range flags {
		if flag {
			all |= 1 << i
		}
	}
	w.number(all)
}

// A table numbers its keys in the order in which they are first seen.
type table[K comparable] struct {
	keys    []K
	indices map[K]int
}

func (t *table[K]) index(key K) int {
	index, isKnown := t.indices[key]
	if !isKnown {
		if t.indices == nil {
			t.indices = map[K]int{}
		}
		index = len(t.keys)
		t.indices[key] = index
		t.keys = append(t.keys, key)
	}
	return index
}

func list[T any](w *wire, items []T, write func(T)) {
	w.number(len(items))
	for _, item := range items {
		write(item)
	}
}
