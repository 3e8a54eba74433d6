; The caller may not have aligned the stack, and push2 needs that.
declare void @g()

define void @f() nounwind "stackrealign" {
  call void asm sideeffect "", "~{rbx},~{r12},~{r13},~{r14}"()
  call void @g()
  ret void
}
