; It is right: copy propagation gives inline assembly a scalar in place of a vector that copies it.
target triple = "amdgcn-amd-amdhsa"
declare void @callee()
declare i32 @personality(...)
define amdgpu_kernel void @f() #0 {
start:
  br label %b0
b0:
  br label %b1
b1:
  call void @callee()
  %t1 = call { i32, <2 x i32> } asm sideeffect "", "=s,=v"()
  %t2 = extractvalue { i32, <2 x i32> } %t1, 0
  %t3 = extractvalue { i32, <2 x i32> } %t1, 1
  %t4 = call i32 asm sideeffect "", "=s"()
  switch i32 %t4, label %b2 [ i32 1, label %b3 ]
b2:
  br label %b1
b3:
  %b3.0 = phi i32 [ %t2, %b1 ]
  call void asm sideeffect "", "s"(i32 %b3.0)
  ret void
}
attributes #0 = { "target-cpu"="gfx90a" "amdgpu-num-sgpr"="32" }
