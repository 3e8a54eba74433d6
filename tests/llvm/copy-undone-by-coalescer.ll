; PHI elimination copies too late for the asm goto, and the coalescer then removes that copy. The code is right.
target triple = "x86_64-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)

define  void @f() #0 personality ptr @personality {
start:
  br label %b0
b0:
  %t1 = call <4 x i32> asm sideeffect "", "=x"()
  %t2 = call i32 asm sideeffect "", "=r"()
  switch i32 %t2, label %b2 [ i32 1, label %b1 ]
b1:
  %b1.0 = phi <4 x i32> [ %t1, %b0 ], [ %t4, %b2.e0 ]
  call void asm sideeffect "", "x"(<4 x i32> %b1.0)
  ret void
b2:
  %b2.0 = phi <4 x i32> [ %t1, %b0 ], [ %t4, %b2.e1 ]
  %t4 = call <4 x i32> asm sideeffect "", "=x,x"(<4 x i32> %b2.0)
  callbr void asm sideeffect "", "!i"() to label %b2.e0 [label %b2.e1]
b2.e0:
  br label %b1
b2.e1:
  br label %b2
}

attributes #0 = { "target-features"="+avx2" }
