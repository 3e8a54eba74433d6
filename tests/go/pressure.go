// Functions that make Go's allocator do each thing that a test plants a fault in.
package pressure

import (
	"math/bits"
	"sync/atomic"
)

var (
	Table [64]uint64
	Large [2][300]uint64
	Last  *uint64
)

//go:noinline
func opaque(x uint64) uint64 { return x ^ Table[x&63] }

// Across keeps values of each size over calls, in a loop that rotates them.
func Across(a, b, c uint64, d uint32, e int16, f uint8, x, y float64, z float32) (uint64, float64) {
	for i := uint64(0); i < Table[0]; i++ {
		a, b, c = b+uint64(d), c-uint64(e), opaque(a)<<f
		if a&1 == 0 {
			x, y = y*float64(z), x-y
			d += uint32(opaque(b))
		} else if b > c {
			e, f = e-int16(f), f+3
			continue
		}
		z += float32(d)
	}
	return a - b + c/uint64(d) + uint64(e) + uint64(f), x / (y + float64(z))
}

// Crowd has more values than any machine has registers, and more parameters too.
func Crowd(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r uint64) uint64 {
	s, t, u, v, w, x := Table[0], Table[1], Table[2], Table[3], Table[4], Table[5]
	aa, bb, cc, dd, ee, ff := Table[6], Table[7], Table[8], Table[9], Table[10], Table[11]
	for a < b {
		a, b, c, d, e, f = b-c, c^d, d+e, e*f, f|g, g&^h
		if c > d {
			g, h, i, j, k, l = h, i, j, k, l, g
			aa, bb, cc, dd, ee, ff = bb-s, cc, dd, 7, ff, aa
		}
		m, n, o, p, q, r = n-o, o>>(p&63), p+q, q-r, r%(s|1), s-t
		s, t, u, v, w, x = t, u-v, v, w+x, x, a
	}
	return a - b - c - d - e - f - g - h - i - j - k - l - m - n - o - p - q - r - s - t - u - v - w - x -
		aa*bb - cc*dd - ee*ff
}

// Flags reads each comparison again after something has overwritten the flags.
func Flags(a, b, c uint64, p *uint64, q *[8]uint16, r *uint32) uint64 {
	less, same, zero, small := a < b, *p == c, *r == 0, q[a&7] < 9
	x, y := c, a
	for i := 0; i < 2; i++ {
		Table[i] = b
	}
	if less {
		x = b
	}
	if same {
		y = x + 5
	}
	if zero {
		x = y ^ c
	}
	if small {
		y = x * a
	}
	*p = opaque(x)
	if less {
		y = 0
	}
	if same {
		x = y - b
	}
	if zero {
		y = x + c
	}
	if small {
		x = 0
	}
	return x - y
}

// Carries keeps flags alive over constants that are zero.
func Carries(a, b, c, d uint64) (uint64, uint64, uint64) {
	low, carry := bits.Add64(a, b, 0)
	middle, carry := bits.Add64(c, d, carry)
	high, _ := bits.Add64(0, 0, carry)
	top, bottom := bits.Mul64(low, middle)
	if top < a {
		bottom = 0
	}
	return bottom - low, top - middle, high
}

// Special has temporaries, results apart from their arguments, and clobbers other than a call's.
func Special(p *uint64, a, b uint64, x, y float64) uint64 {
	old := atomic.OrUint64(p, a) + atomic.AddUint64(p, b)
	if atomic.CompareAndSwapUint64(p, a, old) {
		Last = p
	}
	Large[a&1] = Large[b&1]
	Large[old&1] = [300]uint64{}
	if x == y {
		a = b
	}
	switch old & 15 {
	case 0, 9:
		a++
	case 1, 8:
		a *= b
	case 2, 7:
		a -= old
	case 3, 10, 12:
		a = *p
	case 5:
		return 1
	}
	return a - b - old
}

// Locals has two arrays that live together, and a third that can share the bytes of one.
func Locals(i, j int) uint64 {
	var first, second [8]uint64
	first[i&7], second[j&7] = Table[0], Table[1]
	sum := opaque(first[j&7]) + second[i&7] + first[1]
	var third [8]uint64
	third[i&7] = sum
	return third[j&7]
}

// Counter's closure starts with its context in a register.
func Counter(step uint64) func(uint64) uint64 {
	return func(x uint64) uint64 { step += opaque(x); return step - x }
}
