; Each addend is read again, so the two-address pass unties the multiply-adds, and folds the constants.
target triple = "amdgcn-amd-amdhsa"
define void @f(ptr addrspace(1) %to, float %a, float %b, float %c) {
  %plain = call float @llvm.fma.f32(float %a, float %b, float %c)
  %scaled = call float @llvm.fma.f32(float %a, float 1000.0, float %c)
  %shifted = call float @llvm.fma.f32(float %a, float %b, float 3000.0)
  %again = call float @llvm.fma.f32(float %b, float %c, float 3000.0)
  store volatile float %plain, ptr addrspace(1) %to
  store volatile float %scaled, ptr addrspace(1) %to
  store volatile float %shifted, ptr addrspace(1) %to
  store volatile float %again, ptr addrspace(1) %to
  store volatile float %c, ptr addrspace(1) %to
  ret void
}
