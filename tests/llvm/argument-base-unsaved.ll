; LLVM 22: llc -O2. The prologue puts the pointer to the arguments in esi, and only then saves esi.
target triple = "i686-unknown-linux-gnu"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define  void @f(i32 %arg0) #0 personality ptr @personality {
start:
  %t4 = alloca [8224 x i8], align 32
  br label %b0
b0:
  %b0.0 = phi i32 [ %arg0, %start ]
  call void @callee()
  %t1 = zext i32 %b0.0 to i64
  %t2 = bitcast i64 %t1 to double
  %t4.at = getelementptr i8, ptr %t4, i32 8208
  call void @look(ptr %t4.at)
  call void asm sideeffect "", "~{eax},~{ebx},~{ecx},~{edx},~{esi},~{edi},~{xmm0},~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{flags},~{esp}"()
  call void asm sideeffect "", "x,r"(double %t2, i32 %b0.0)
  ret void
}
attributes #0 = { "target-features"="+sse2" }
