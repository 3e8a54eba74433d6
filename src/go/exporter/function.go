// Writes the snapshots of one function, and then the tables that they refer to.

package main

import (
	"cmd/compile/internal/abi"
	"cmd/compile/internal/base"
	"cmd/compile/internal/ir"
	"cmd/compile/internal/ssa"
	"cmd/compile/internal/types"
	"cmd/internal/obj"
	"cmd/internal/src"
	"fmt"
	"reflect"
)

// A form is all of a value that says what it computes.
type form struct {
	op     ssa.Op
	auxInt int64
	aux    ssa.Aux
}

type function struct {
	f          *ssa.Func
	name, file string
	line       uint
	code       wire
	forms      table[form]
	types      table[*types.Type]
	variables  table[*ir.Name]
	files      table[*src.PosBase]
	kinds      table[string]
	ops        []ssa.Op
	bytes      wire
}

func newFunction(f *ssa.Func) *function {
	declared := f.Frontend().Func()
	at := base.Ctxt.PosTable.Pos(declared.Pos())
	return &function{f: f, name: declared.LSym.Name, file: at.RelFilename(), line: at.RelLine()}
}

func (fn *function) snapshot() {
	w := &fn.code
	list(w, fn.f.Blocks, func(b *ssa.Block) {
		w.number(int(b.ID))
		kind := b.Kind.String()
		if b.AuxInt != 0 {
			kind += fmt.Sprintf(" [%d]", b.AuxInt)
		}
		if b.Aux != nil {
			kind += " {" + auxText(b.Aux) + "}"
		}
		w.number(fn.kinds.index(kind))
		fn.position(b.Pos)
		list(w, b.ControlValues(), fn.reference)
		list(w, b.Succs, func(e ssa.Edge) {
			w.number(int(e.Block().ID))
			w.number(e.Index())
		})
		list(w, b.Values, fn.value)
	})
}

func (fn *function) reference(v *ssa.Value) { fn.code.number(int(v.ID)) }

func (fn *function) position(pos src.XPos) {
	at := base.Ctxt.PosTable.Pos(pos)
	fn.code.number(fn.files.index(at.Base()))
	fn.code.number(int(at.RelLine()))
}

func (fn *function) value(v *ssa.Value) {
	w := &fn.code
	fn.reference(v)
	w.number(fn.forms.index(form{v.Op, v.AuxInt, v.Aux}))
	w.number(fn.types.index(v.Type))
	fn.position(v.Pos)
	list(w, v.Args, fn.reference)
	var home ssa.Location
	if int(v.ID) < len(fn.f.RegAlloc) {
		home = fn.f.RegAlloc[v.ID]
	}
	switch home := home.(type) {
	case nil:
		w.number(0)
	case ssa.LocPair:
		list(w, home[:], fn.home)
	case ssa.LocResults:
		list(w, home, fn.home)
	default:
		w.number(1)
		fn.home(home)
	}
	slot, isSlot := home.(ssa.LocalSlot)
	w.flags(isSlot && slot.Type.HasPointers())
	if temporary := ssa.RegproofTemporary(v); temporary != nil {
		fn.home(temporary)
	} else {
		fn.home(nil)
	}
}

func (fn *function) home(home ssa.Location) {
	w := &fn.code
	switch home := home.(type) {
	case nil:
		w.number(0)
	case ssa.LocalSlot:
		w.number(1)
		w.number(fn.variables.index(home.N))
		w.signed(home.Off)
		w.number(int(home.Type.Size()))
	default:
		w.number(2 + ssa.RegproofNumber(home.(*ssa.Register)))
	}
}

// close makes the function's record. The frame has been laid out by now.
func (fn *function) close() {
	w := &fn.bytes
	w.text(fn.name)
	w.text(fn.file)
	w.number(int(fn.line))
	w.signed(reflect.ValueOf(fn.f.Frontend()).Elem().FieldByName("stksize").Int())
	w.signed(fn.f.OwnAux.ArgWidth())
	w.parameters(fn.f.OwnAux.ABIInfo().OutParams())
	list(w, fn.forms.keys, fn.form)
	list(w, fn.types.keys, w.typ)
	list(w, fn.variables.keys, func(n *ir.Name) {
		w.text(n.Sym().Name)
		w.flags(n.Class == ir.PPARAM || n.Class == ir.PPARAMOUT && !n.IsOutputParamInRegisters())
		w.signed(n.FrameOffset())
		w.number(int(n.Type().Size()))
	})
	list(w, fn.files.keys, func(file *src.PosBase) { w.text(file.Filename()) })
	list(w, fn.kinds.keys, w.text)
	*fn = function{name: fn.name, file: fn.file, line: fn.line, ops: fn.ops, bytes: append(*w, fn.code...)}
}

func (fn *function) form(it form) {
	w := &fn.bytes
	fn.ops = append(fn.ops, it.op)
	w.number(int(it.op))
	w.signed(it.auxInt)
	w.text(auxText(it.aux))
	variable := 0
	if n, isVariable := it.aux.(*ir.Name); isVariable {
		variable = 1 + fn.variables.index(n)
	}
	w.number(variable)
	var inputs, outputs []abi.ABIParamAssignment
	if call, isCall := it.aux.(*ssa.AuxCall); isCall && call.ABIInfo() != nil {
		inputs, outputs = call.ABIInfo().InParams(), call.ABIInfo().OutParams()
	}
	w.parameters(inputs)
	w.parameters(outputs)
}

func auxText(aux ssa.Aux) string {
	switch aux := aux.(type) {
	case nil:
		return ""
	case *ir.Name:
		return aux.Sym().Name
	case *ssa.AuxCall:
		if aux.Fn == nil {
			return "indirect"
		}
		return aux.Fn.Name
	case *obj.LSym:
		if aux == nil {
			return ""
		}
		return aux.Name
	}
	return fmt.Sprint(aux)
}

// parameters writes the registers that the ABI gives them, by the ABI's own numbers.
func (w *wire) parameters(parameters []abi.ABIParamAssignment) {
	var registers []abi.RegIndex
	for _, parameter := range parameters {
		registers = append(registers, parameter.Registers...)
	}
	list(w, registers, func(r abi.RegIndex) { w.number(int(r)) })
}

func (w *wire) typ(t *types.Type) {
	w.text(t.String())
	isCompound := t.IsTuple() || t.IsResults()
	parts := []*types.Type{t}
	if t.IsTuple() {
		parts = []*types.Type{t.FieldType(0), t.FieldType(1)}
	} else if t.IsResults() {
		parts = make([]*types.Type, t.NumFields())
		for i := range parts {
			parts[i] = t.FieldType(i)
		}
	}
	w.flags(isCompound, t.Kind() != types.TSSA && !isCompound && t.HasPointers())
	list(w, parts, func(part *types.Type) {
		switch {
		case part.IsMemory() || part.IsVoid():
			w.number(0)
		case part.IsFlags():
			w.number(1)
		default:
			w.number(2 + int(part.Size()))
		}
	})
}
