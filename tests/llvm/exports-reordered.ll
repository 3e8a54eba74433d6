; The scheduler moves the export of a position, and the load that it needs, above another export.
target triple = "amdgcn"
define amdgpu_ps void @shade(ptr addrspace(1) %from) {
  call void @llvm.amdgcn.exp.f32(i32 32, i32 15, float 1.0, float 2.0, float 1.0, float 2.0, i1 false, i1 false)
  %depth = load float, ptr addrspace(1) %from
  call void @llvm.amdgcn.exp.f32(i32 12, i32 15, float 0.0, float 0.0, float %depth, float 1.0, i1 true, i1 false)
  ret void
}
