// Added to cmd/compile/internal/ssa, to open what that package keeps to itself. It holds nothing
// else, since any change here compiles all of that package again.

package ssa

// RegproofAfter has see called after each run of the pass with this name, and
// RegproofBefore before it.
func RegproofAfter(name string, see func(*Func)) {
	p := regproofPass(name)
	run := p.fn
	p.fn = func(f *Func) { run(f); see(f) }
}

func RegproofBefore(name string, see func(*Func)) {
	p := regproofPass(name)
	run := p.fn
	p.fn = func(f *Func) { see(f); run(f) }
}

func regproofPass(name string) *pass {
	for i := range passes {
		if passes[i].name == name {
			return &passes[i]
		}
	}
	panic("regproof: this compiler has no pass " + name)
}

// RegproofOpInfo is the row of opcodeTable, to be read by reflection.
func RegproofOpInfo(op Op) any { return &opcodeTable[op] }

// RegproofNumber is the register's bit in a mask.
func RegproofNumber(r *Register) int { return int(r.num) }

// RegproofTemporary is the scratch register that the allocator gave to v, or nil.
func RegproofTemporary(v *Value) *Register { return v.Block.Func.tempRegs[v.ID] }
