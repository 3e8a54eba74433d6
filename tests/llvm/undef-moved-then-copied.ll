; The scheduler moves the write that is marked `undef` after another, and the allocator keeps both. The code is right.
target triple = "amdgcn-amd-amdhsa"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)

define amdgpu_kernel void @f() #0 {
start:
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "={s5}"()
  %t2 = zext i32 %t1 to i256
  %t3 = bitcast i256 %t2 to <8 x i32>
  call void asm sideeffect "", "{v[2:9]}"(<8 x i32> %t3)
  ret void
}

attributes #0 = { "target-cpu"="gfx90a" }
