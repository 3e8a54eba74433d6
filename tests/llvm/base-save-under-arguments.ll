; LLVM 22: llc -O2. esi is pushed before the arguments of a call, and popped while they are still on the stack.
target triple = "i686-w64-windows-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare x86_regcallcc i32 @callee6(i32, i64, i32, i64, i32, double)
define  void @f(i32 %arg0) #0 personality ptr @personality {
start:
  %t1 = alloca [8224 x i8], align 32
  %t7 = load volatile <4 x i32>, ptr @sink, align 16
  br label %b0
b0:
  %b0.0 = phi i32 [ %arg0, %start ]
  %t1.at = getelementptr i8, ptr %t1, i32 8208
  call void @look(ptr %t1.at)
  %t3 = load volatile i64, ptr @sink
  %t4 = load volatile i64, ptr @sink
  %t5 = load volatile double, ptr @sink
  %t2 = call x86_regcallcc i32 @callee6(i32 %b0.0, i64 %t3, i32 %b0.0, i64 %t4, i32 %b0.0, double %t5)
  store volatile i32 %t2, ptr @sink
  store volatile <4 x i32> %t7, ptr @sink, align 16
  call void asm sideeffect "", "~{eax},~{ebx},~{ecx},~{edx},~{esi},~{edi},~{xmm0},~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{flags},~{esp}"()
  ret void
}
attributes #0 = { "target-features"="+sse2" }
