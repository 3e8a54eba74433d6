; LLVM 22: llc -O2 -mtriple=x86_64. The base pointer is saved round the asm, and the `add` that ends that stands between a comparison and its branch.
declare void @look(ptr, ptr)
define fastcc i32 @compares(i64 %size) nounwind {
  %aligned = alloca [8 x i8], align 64
  %dynamic = alloca i8, i64 %size
  call void @look(ptr %aligned, ptr %dynamic)
  %five = call i32 asm sideeffect "movl $$5, $0", "={ebx}"()
  %is_five = icmp eq i32 %five, 5
  br i1 %is_five, label %yes, label %no
yes:
  call void @look(ptr null, ptr null)
  ret i32 1
no:
  ret i32 0
}
