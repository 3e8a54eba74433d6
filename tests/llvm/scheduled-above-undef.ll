; The scheduler moves a copy above the `undef` write of its vreg, and leaves the flags. The code is right.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f() #0 {
start:
  br label %b0
b0:
  %t1 = call <2 x i32> asm sideeffect "", "={v[152:153]}"()
  %t2 = extractelement <2 x i32> %t1, i32 1
  %t3 = zext i32 %t2 to i64
  %t4 = bitcast i64 %t3 to <2 x i32>
  call void asm sideeffect "", "v"(<2 x i32> %t4)
  ret void
}

attributes #0 = { "target-cpu"="gfx90a" }
