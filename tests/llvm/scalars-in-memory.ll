; No vector register is free for them, so the return address and other scalars are spilled to memory.
target triple = "amdgcn-amd-amdhsa"
declare void @pause()
define void @f() #0 {
  %kept = call i64 asm sideeffect "", "=s"()
  call void asm sideeffect "", "~{v[0:31]},~{v[32:39]}"()
  call void @pause()
  call void asm sideeffect "", "s"(i64 %kept)
  ret void
}
attributes #0 = { nounwind "amdgpu-num-vgpr"="40" }
