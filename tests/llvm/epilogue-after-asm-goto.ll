; It is right: the epilogue follows an asm goto that can only fall through.
target triple = "riscv64-unknown-linux-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare  i64 @callee14(i64, i64, i64, i64, double, i32, i64, i64, i64, i64, i64)
define  void @f() #0 personality ptr @personality {
start:
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "=r"()
  switch i32 %t1, label %b1 [ i32 1, label %b2 ]
b1:
  ret void
b2:
  %t3 = load volatile i64, ptr @sink
  %t4 = load volatile i64, ptr @sink
  %t5 = load volatile i64, ptr @sink
  %t6 = load volatile i64, ptr @sink
  %t7 = load volatile double, ptr @sink
  %t8 = load volatile i32, ptr @sink
  %t9 = load volatile i64, ptr @sink
  %t10 = load volatile i64, ptr @sink
  %t11 = load volatile i64, ptr @sink
  %t12 = load volatile i64, ptr @sink
  %t13 = load volatile i64, ptr @sink
  %t2 = call  i64 @callee14(i64 %t3, i64 %t4, i64 %t5, i64 %t6, double %t7, i32 %t8, i64 %t9, i64 %t10, i64 %t11, i64 %t12, i64 %t13)
  store volatile i64 %t2, ptr @sink
  callbr void asm sideeffect "", ""() to label %b2.e0 []
b2.e0:
  br label %b3
b3:
  ret void
}
attributes #0 = { "target-features"="+m,+f,+d,+c" }
