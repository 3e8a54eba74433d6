; The caller may not have aligned the stack, and movaps saves xmm6 through the frame pointer.
define win64cc void @f() nounwind "stackrealign" {
  call void asm sideeffect "", "~{xmm6}"()
  ret void
}
