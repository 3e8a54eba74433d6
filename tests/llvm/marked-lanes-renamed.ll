; A register for scalar spills is marked undefined in a loop, and the frame's pass renames it. The code is right.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(i32 %arg0, i32 %arg1) #0 {
start:
  br label %b0
b0:
  %b0.0 = phi i32 [ %arg0, %start ]
  %b0.1 = phi i32 [ %arg1, %start ]
  br label %b1
b1:
  %b1.0 = phi i32 [ %b0.0, %b0 ], [ %b6.0, %b6 ]
  %b1.1 = phi i32 [ %b0.1, %b0 ], [ %b6.1, %b6 ]
  call void asm sideeffect "", "s"(i32 %b1.0)
  %t2 = call i32 asm sideeffect "", "=s,s"(i32 %b1.1)
  call void asm sideeffect "", "s"(i32 %t2)
  %t4 = call i32 asm sideeffect "", "=v"()
  switch i32 %t4, label %b2 [ i32 1, label %b3 ]
b2:
  %b2.1 = phi i32 [ %t2, %b1 ]
  br label %b7
b3:
  %b3.0 = phi i32 [ %b1.0, %b1 ]
  %b3.1 = phi i32 [ %t2, %b1 ]
  %t5 = call i32 asm sideeffect "", "=v"()
  switch i32 %t5, label %b4 [ i32 1, label %b5 ]
b4:
  %b4.1 = phi i32 [ %b3.1, %b3 ]
  br label %b7
b5:
  %b5.0 = phi i32 [ %b3.0, %b3 ]
  %b5.1 = phi i32 [ %b3.1, %b3 ]
  %t6 = call i32 asm sideeffect "", "=v"()
  switch i32 %t6, label %b8 [ i32 1, label %b6 ]
b6:
  %b6.0 = phi i32 [ %b5.0, %b5 ]
  %b6.1 = phi i32 [ %b5.1, %b5 ]
  br label %b1
b7:
  %b7.1 = phi i32 [ %b2.1, %b2 ], [ %b4.1, %b4 ]
  call void asm sideeffect "", "s"(i32 %b7.1)
  ret void
b8:
  ret void
}

attributes #0 = { "target-cpu"="gfx90a" "amdgpu-num-sgpr"="27" }
