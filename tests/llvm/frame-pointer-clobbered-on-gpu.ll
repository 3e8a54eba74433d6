; The spills of scalars save and restore s33, so the return has another value in it than before them.
target triple = "amdgcn-amd-amdhsa"
define void @f() nounwind {
  call void asm sideeffect "", "~{s33}"()
  ret void
}
