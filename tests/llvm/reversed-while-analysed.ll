; M68k reverses the stack protector's branch while the branch folder has it analysed.
target triple = "m68k-unknown-linux-gnu"

define void @guarded() sspreq {
  ret void
}
