; LLVM 22: llc -O2 -mtriple=x86_64. The base pointer is pushed before the asm goto, and popped only where it falls through.
declare void @look(ptr, ptr)
define fastcc i32 @jumps(i64 %size) nounwind {
  %aligned = alloca i32, align 64
  %dynamic = alloca i8, i64 %size
  call void @look(ptr %aligned, ptr %dynamic)
  store volatile i32 7, ptr %aligned
  callbr void asm sideeffect "leaq 16(%rsp), %rbx; jmp ${0:l}", "!i,~{rbx}"() to label %stays [label %leaves]
stays:
  ret i32 0
leaves:
  %seven = load volatile i32, ptr %aligned
  ret i32 %seven
}
