; It is right: the offset of a save is 2 to the 60th, which is zero once it is scaled or encoded.
target triple = "aarch64-unknown-linux-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare preserve_allcc i64 @callee2()
define preserve_allcc void @f(double %arg0) #0 personality ptr @personality {
start:
  br label %b0
b0:
  %b0.0 = phi double [ %arg0, %start ]
  %t3 = load volatile ptr, ptr @sink
  %t1 = call preserve_allcc i64 %t3()
  store volatile i64 %t1, ptr @sink
  call void asm sideeffect "", "w"(double %b0.0)
  ret void
}
attributes #0 = { "target-features"="+sve" }
