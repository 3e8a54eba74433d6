; A buffer's descriptor differs from lane to lane, so a loop serves the lanes in turn.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %p) {
  %word = load volatile i32, ptr addrspace(1) %p
  %buffer = insertelement <4 x i32> <i32 1, i32 1, i32 1, i32 1>, i32 %word, i32 0
  %loaded = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %buffer, i32 0, i32 0, i32 0)
  store volatile i32 %loaded, ptr addrspace(1) %p
  ret void
}
