; A copy is sunk off a path on which its result is read, but as an undefined value.
target triple = "amdgcn-amd-amdhsa"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)

define amdgpu_kernel void @f() #0 {
start:
  br label %b0
b0:
  br label %b1
b1:
  %b1.0 = phi <2 x i32> [ <i32 1, i32 1>, %b0 ], [ %b7.3, %b7 ]
  %t1 = call i32 asm sideeffect "", "=s,s"(<2 x i32> %b1.0)
  %t2 = call i32 asm sideeffect "", "=s"()
  switch i32 %t2, label %b2 [ i32 1, label %b3 i32 2, label %b4 i32 3, label %b5 ]
b2:
  ret void
b3:
  ret void
b4:
  %b4.1 = phi i32 [ %t1, %b1 ]
  br label %b6
b5:
  %b5.1 = phi i32 [ %t1, %b1 ]
  br label %b6
b6:
  %b6.1 = phi i32 [ %b4.1, %b4 ], [ %b5.1, %b5 ]
  %b6.2 = phi i32 [ 1, %b4 ], [ %b5.1, %b5 ]
  %t3 = zext i32 %b6.1 to i64
  %t4 = bitcast i64 %t3 to <2 x i32>
  call void asm sideeffect "", "s"(i32 %b6.2)
  %t6 = call i32 asm sideeffect "", "=s"()
  switch i32 %t6, label %b7 [ i32 1, label %b8 ]
b7:
  %b7.3 = phi <2 x i32> [ %t4, %b6 ]
  br label %b1
b8:
  %b8.1 = phi i32 [ %b6.1, %b6 ]
  call void asm sideeffect "", "s"(i32 %b8.1)
  ret void
}

attributes #0 = { "target-cpu"="gfx90a" }
