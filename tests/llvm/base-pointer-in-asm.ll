; LLVM 22: llc -O2 -mtriple=riscv64. The asm clobbers s1, as it declares, and %wide is then reached through it.
declare void @look(ptr, ptr)
define i32 @frame(i64 %n) nounwind {
  %wide = alloca i32, align 64
  %array = alloca i8, i64 %n
  store volatile i32 7, ptr %wide
  call void @look(ptr %wide, ptr %array)
  call void asm sideeffect "li s1, 0", "~{x9}"()
  %r = load volatile i32, ptr %wide
  ret i32 %r
}
