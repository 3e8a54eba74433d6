; A copy after an asm goto is sunk to where that jumps, and so defines what was undefined there.
target triple = "aarch64-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)

define  void @f() #0 personality ptr @personality {
start:
  br label %b0
b0:
  br label %b1
b1:
  %t1 = callbr i64 asm sideeffect "", "={x1},!i"() to label %b1.e0 [label %b1.e1]
b1.e0:
  br label %b2
b1.e1:
  br label %b3
b2:
  br label %b1
b3:
  %b3.0 = phi i64 [ %t1, %b1.e1 ]
  br label %b4
b4:
  %b4.0 = phi i64 [ %b3.0, %b3 ], [ %b4.0, %b4 ]
  call void asm sideeffect "", "{x6}"(i64 %b4.0)
  call void asm sideeffect "", "~{x1}"()
  br label %b4
}

attributes #0 = { "target-features"="+neon" }
