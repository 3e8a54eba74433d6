; LLVM 22: llc -O2 -mtriple=aarch64. The saves take 528 bytes, and the offset of the last pair does not fit `stp`.
declare void @pause()
define preserve_allcc void @keeps() nounwind "frame-pointer"="all" {
  call void @pause()
  call void asm sideeffect "", "~{x19},~{x20},~{x21},~{x22},~{x23},~{x24},~{x25},~{x26},~{x27},~{x28}"()
  ret void
}
