; LLVM 22: llc -O0 -mtriple=x86_64. rax is saved like any other register, and restored over the result.
define i64 @second(i64 %a, i64 %b) nounwind "no_caller_saved_registers" {
  ret i64 %b
}
