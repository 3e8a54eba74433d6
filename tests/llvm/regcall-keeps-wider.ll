; The call takes an argument in r12d, and its mask still says that r12 is preserved.
target triple = "x86_64-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare x86_regcallcc i64 @callee12(i64, i64, i64, i64, double, i64, i64, i64, i32, i128, i64, i128, i32, double, i64, i64, i64, i64, i128, i64, i64, double, i128, i64)

define  void @f(i64 %arg0) #0 personality ptr @personality {
start:
  br label %b0
b0:
  %b0.0 = phi i64 [ %arg0, %start ]
  %t1 = call i32 asm sideeffect "", "=r,r"(i64 %b0.0)
  %t3 = load volatile i64, ptr @sink
  %t4 = load volatile double, ptr @sink
  %t5 = load volatile i64, ptr @sink
  %t6 = load volatile i128, ptr @sink
  %t7 = load volatile i128, ptr @sink
  %t8 = load volatile double, ptr @sink
  %t9 = load volatile i128, ptr @sink
  %t10 = load volatile double, ptr @sink
  %t11 = load volatile i128, ptr @sink
  %t2 = call x86_regcallcc i64 @callee12(i64 %t3, i64 %b0.0, i64 %b0.0, i64 %b0.0, double %t4, i64 %t5, i64 %b0.0, i64 %b0.0, i32 %t1, i128 %t6, i64 %b0.0, i128 %t7, i32 %t1, double %t8, i64 %b0.0, i64 %b0.0, i64 %b0.0, i64 %b0.0, i128 %t9, i64 %b0.0, i64 %b0.0, double %t10, i128 %t11, i64 %b0.0)
  store volatile i64 %t2, ptr @sink
  call void asm sideeffect "", "r"(i32 %t1)
  ret void
}

attributes #0 = { "target-features"="+avx2" }
