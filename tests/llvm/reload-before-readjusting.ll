; LLVM 22: llc -O2. A reload stands between a call that pops its arguments and the subtraction that makes up for it, and is 16 bytes off.
target triple = "arm64-apple-macosx"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare tailcc i64 @callee6(i64, i128, i64, double, i64, i64, i128, i64)
define  void @f() #0 personality ptr @personality {
start:
  %early = call i64 asm sideeffect "", "={x19}"()
  %leaves = icmp eq i64 %early, 5
  %t7 = load volatile <16 x i32>, ptr @sink, align 16
  br i1 %leaves, label %leave, label %b0
leave:
  ret void
b0:
  br label %b1
b1:
  %t3 = load volatile i128, ptr @sink
  %t4 = load volatile double, ptr @sink
  %t5 = load volatile i128, ptr @sink
  %t2 = call tailcc i64 @callee6(i64 %early, i128 %t3, i64 %early, double %t4, i64 %early, i64 %early, i128 %t5, i64 %early)
  store volatile i64 %t2, ptr @sink
  store volatile <16 x i32> %t7, ptr @sink, align 16
  %t8 = call i32 asm sideeffect "", "=r"()
  switch i32 %t8, label %b2 [ i32 1, label %b3 ]
b2:
  br label %b1
b3:
  ret void
}
attributes #0 = { "target-features"="+neon" }
