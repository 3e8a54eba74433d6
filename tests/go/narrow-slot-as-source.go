// A loop edge stores `wide` to the 16-bit slot of `narrow`, and loads it back as if it were whole.
// On amd64 this prints "true" with -gcflags=-N, and "false" without.
package main

var in [23]int64
var sink int64

//go:noinline
func rotate(n int) int64 {
	w5 := in[5]
	w3 := in[3]
	wide := in[20]
	w8 := in[8]
	w0 := in[0]
	w1 := in[1]
	w7 := in[7]
	w10 := in[10]
	w2 := in[2]
	w12 := in[12]
	w4 := in[4]
	w6 := in[6]
	w9 := in[9]
	narrow := int16(in[22])
	again := in[21]
	w11 := in[11]
	for i := 0; i < n; i++ {
		sink += again ^ w9
		w0, narrow, w8, w4, w2, w7, w3, w1, w11, w5, w10, wide, w9, w12, w6, again = w1, int16(wide), w9, w5, w3, w8, w4, w2, w12, w6, w11, again, w10, w0, w7, wide
	}
	return again + w0 + w1 + w2 + w3 + w4 + w5 + w6 + w7 + w8 + w9 + w10 + w11 + w12 + wide + int64(narrow)
}

func main() {
	for i := range in {
		in[i] = 1 << 32
	}
	println(rotate(3) == 15<<32)
}
