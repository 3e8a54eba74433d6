; LLVM 19: llc -O2 -mtriple=riscv32 -mattr=+zcmp,+zve64x. The frame that `cm.push` makes has %cell 12 bytes above a vector that may be longer.
declare void @look(ptr)
define void @both() {
  %vector = alloca <vscale x 2 x i32>
  %cell = alloca i32
  call void @look(ptr %vector)
  call void @look(ptr %cell)
  ret void
}
