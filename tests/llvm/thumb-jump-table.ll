; Branch folding merges the targets of a table. This is right.
target triple = "thumbv6m-none-eabi"

define void @f() #0 {
start:
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "=r"()
  %t3 = call i32 asm sideeffect "", "=r"()
  switch i32 %t3, label %b0.e0 [ i32 1, label %b0.e1 i32 2, label %b2 i32 3, label %b3 i32 4, label %b0 i32 5, label %b0.e5 ]
b0.e0:
  br label %b1
b0.e1:
  br label %b1
b0.e5:
  br label %b1
b1:
  %b1.0 = phi i32 [ %t1, %b0.e0 ], [ %t1, %b0.e1 ], [ %t1, %b0.e5 ]
  call void asm sideeffect "", "r"(i32 %b1.0)
  ret void
b2:
  ret void
b3:
  ret void
}

attributes #0 = { "target-features"="" }
