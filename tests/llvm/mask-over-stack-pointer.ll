; LLVM 22: llc -O2 -mtriple=amdgcn-amd-amdhsa. The mask is kept in s[32:33] round a whole-wave copy, and s32 is the stack pointer.
declare void @callee()
define amdgpu_kernel void @keeps(<4 x i32> %a) "target-cpu"="gfx90a" "amdgpu-num-sgpr"="41" "amdgpu-num-vgpr"="36" {
  call void @callee()
  call void asm sideeffect "", "s"(<4 x i32> %a)
  ret void
}
