// Writes Go's own description of the machine: its registers, and the rows of opcodeTable that a
// package uses.

package main

import (
	"cmd/compile/internal/base"
	"cmd/compile/internal/ssa"
	"internal/buildcfg"
	"reflect"
)

var (
	config  *ssa.Config
	usedOps table[ssa.Op]
)

func noteMachine(c *ssa.Config, ops []ssa.Op) {
	config = c
	for _, op := range ops {
		usedOps.index(op)
	}
}

func (w *wire) machine() {
	c := reflect.ValueOf(config).Elem()
	w.text(buildcfg.GOARCH)
	w.number(int(config.RegSize))
	w.each(c.FieldByName("registers"), func(r reflect.Value) { w.text(r.FieldByName("name").String()) })
	for _, mask := range []string{"gpRegMask", "fpRegMask", "specialRegMask"} {
		w.bits(c.FieldByName(mask).Uint())
	}
	for _, bank := range []string{"intParamRegs", "floatParamRegs"} {
		w.each(c.FieldByName(bank), func(r reflect.Value) { w.number(int(r.Int())) })
	}
	w.number(int(config.FPReg) + 1)
	w.number(int(config.LinkReg) + 1)
	w.flags(buildcfg.FramePointerEnabled, base.Ctxt.Flag_dynlink, base.Flag.N == 0, config.BigEndian)
	list(w, usedOps.keys, w.opcode)
}

func (w *wire) opcode(op ssa.Op) {
	row := reflect.ValueOf(ssa.RegproofOpInfo(op)).Elem()
	registers := row.FieldByName("reg")
	w.number(int(op))
	w.text(op.String())
	w.flags(
		has(row, "generic"), has(row, "rematerializeable"), has(row, "commutative"),
		has(row, "resultInArg0"), has(row, "resultNotInArgs"), has(row, "clobberFlags"),
		has(row, "needIntTemp"), has(row, "call"), has(row, "tailCall"), has(row, "fixedReg"),
		has(registers, "clobbersArg0"), has(registers, "clobbersArg1"),
		op.SymEffect()&ssa.SymRead != 0, op.SymEffect()&ssa.SymWrite != 0, op.SymEffect()&ssa.SymAddr != 0,
	)
	for _, operands := range []string{"inputs", "outputs"} {
		w.each(registers.FieldByName(operands), func(operand reflect.Value) {
			w.number(int(operand.FieldByName("idx").Int()))
			w.bits(operand.FieldByName("regs").Uint())
		})
	}
	w.bits(registers.FieldByName("clobbers").Uint())
}

// has is false for a property that this version of Go does not know.
func has(row reflect.Value, property string) bool {
	field := row.FieldByName(property)
	return field.IsValid() && field.Bool()
}

func (w *wire) each(slice reflect.Value, write func(reflect.Value)) {
	w.number(slice.Len())
	for i := range slice.Len() {
		write(slice.Index(i))
	}
}
