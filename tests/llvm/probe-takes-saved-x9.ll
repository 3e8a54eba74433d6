; LLVM 22: llc -O2 -mtriple=aarch64-w64-windows-gnu. x15 waits in x9 while the stack is probed, and this convention keeps x9.
define preserve_mostcc void @keeps() nounwind {
  %large = alloca [9000 x i8]
  store volatile i8 1, ptr %large
  ret void
}
