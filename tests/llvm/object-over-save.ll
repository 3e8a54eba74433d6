; LLVM 22: llc -O2 -mtriple=aarch64-w64-windows-gnu. %bytes ends in the 8 bytes in which x19 is saved.
declare void @look(ptr)
define aarch64_vector_pcs void @keeps() {
  %bytes = alloca [269 x i8], align 1
  %kept = call i64 asm sideeffect "", "=r"()
  call void @look(ptr %bytes)
  call void asm sideeffect "", "r"(i64 %kept)
  ret void
}
