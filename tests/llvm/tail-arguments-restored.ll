; LLVM 22: llc -O2 -mtriple=x86_64. rdi is saved like any other register, and restored over the tail call's argument.
declare tailcc void @next(i64)
define tailcc void @passes() nounwind "no_caller_saved_registers" {
  tail call tailcc void @next(i64 7)
  ret void
}
