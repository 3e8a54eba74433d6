; LLVM 22: llc -O2 -mcpu=gfx900. Slot colouring gives %x's slot to a whole-wave spill in the other branch, which overwrites the lanes that took this one.
target triple = "amdgcn-amd-amdhsa"
declare void @pause()
define void @f() #0 {
start:
  %v = call i32 asm sideeffect "", "=v"()
  %c = icmp eq i32 %v, 0
  br i1 %c, label %b, label %a
a:
  %x = load volatile i32, ptr addrspace(1) null
  call void asm sideeffect "", "~{v[0:31]},~{v[32:35]},~{v36},~{v37},~{v38}"()
  br label %join
b:
  %s0 = call <16 x i32> asm sideeffect "", "=s"()
  %s1 = call <16 x i32> asm sideeffect "", "=s"()
  %s2 = call <16 x i32> asm sideeffect "", "=s"()
  call void @pause()
  call void asm sideeffect "", "s"(<16 x i32> %s0)
  call void asm sideeffect "", "s"(<16 x i32> %s1)
  call void asm sideeffect "", "s"(<16 x i32> %s2)
  %y = load volatile i32, ptr addrspace(1) null
  call void asm sideeffect "", "~{v[0:31]},~{v[32:35]},~{v36},~{v37},~{v38}"()
  br label %join
join:
  %z = phi i32 [ %x, %a ], [ %y, %b ]
  call void asm sideeffect "", "~{v[0:31]},~{v[32:35]},~{v36},~{v37},~{v38}"()
  store volatile i32 %z, ptr addrspace(1) null
  ret void
}
attributes #0 = { nounwind "amdgpu-num-vgpr"="40" }
