; It is right: a return of an undefined value is merged with one of a defined value.
target triple = "riscv64-unknown-linux-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
define  i64 @f(i128 %extra0, ...) #0 personality ptr @personality {
start:
  br label %b0
b0:
  %t3 = call i32 asm sideeffect "", "=r"()
  switch i32 %t3, label %b1 [ i32 1, label %b3 ]
b1:
  br label %b2
b2:
  %b2.0 = phi i64 [ undef, %b1 ]
  call void asm sideeffect "", "r"(i64 %b2.0)
  ret i64 %b2.0
b3:
  call void @callee()
  %t5 = load volatile i64, ptr @sink
  ret i64 %t5
}
attributes #0 = { "target-features"="+m,+f,+d,+v,+zba" }
