; It is right: the probe of the aligned stack pointer is made only if that is below the saved registers.
target triple = "x86_64-unknown-linux-gnu"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define  void @f() #0 personality ptr @personality {
start:
  %t1 = alloca [2046 x i8], align 8192
  br label %b0
b0:
  %t1.at = getelementptr i8, ptr %t1, i32 0
  call void @look(ptr %t1.at)
  call void @look(ptr %t1.at)
  %t1.2 = load volatile i32, ptr %t1.at, align 16
  store volatile i32 %t1.2, ptr @sink, align 16
  ret void
}
attributes #0 = { "target-features"="+avx2" "probe-stack"="inline-asm" }
